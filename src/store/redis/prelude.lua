-- Stands before every other script. Each ends with `answer`, or with an error.
local key = KEYS[1]
local info = redis.pcall('INFO', 'replication')
if type(info) ~= 'string' then info = '' end
local history = string.match(info, 'master_replid:(%x+)') or ''
-- A replica that is still copying can confirm nothing, so it does not count yet.
local _, online = string.gsub(info, 'state=online', '')

local record, mended, counted = unpack(redis.call('HMGET', key, '#record', '#mended', '#replicas'))
local revision = record and history .. ' ' .. record or ''
local function count_codes()
  return redis.call('HLEN', key) - (record and 1 or 0) - (mended and 1 or 0) - (counted and 1 or 0)
end

-- A write that cannot be confirmed would only waste values.
local least = tonumber(counted) or 0
local lacks_replicas = history ~= '' and online < least and redis.error_reply('REPLICAS ' .. online .. ' of ' .. least)

-- `claims` is the total, the newest code, whether the witnesses are there, and the codes of each order or false.
local function answer(has_written, claims)
  return {has_written and {online, least}, {history, record, redis.call('TIME'), mended or '0', claims or false}}
end

