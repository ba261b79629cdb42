-- Stands before every other script. ARGV[1] is the only history in which the caller will work, or '' for any.
local key = KEYS[1]
local info = redis.pcall('INFO', 'replication')
local is_hidden = type(info) ~= 'string'
if is_hidden then info = '' end

local history = string.match(info, 'master_replid:(%x+)') or 'hidden'
if ARGV[1] ~= '' and ARGV[1] ~= history then return redis.error_reply('HISTORY ' .. history) end

-- A replica that is still copying can confirm nothing, so it does not count yet.
local _, online = string.gsub(info, 'state=online', '')
local replicas = tonumber(redis.call('HGET', key, '#replicas')) or 0
if online > replicas then
  replicas = online
  -- A full Redis still answers reads.
  if redis.call('HLEN', key) > 0 then redis.pcall('HSET', key, '#replicas', replicas) end
end

-- A write that cannot be confirmed would only waste values.
local lacks_replicas = not is_hidden and online < replicas
  and redis.error_reply('REPLICAS ' .. online .. ' of ' .. replicas)

