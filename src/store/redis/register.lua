-- Fills orders, each whole or not at all. Returns a status, when the registrations were last mended, their total, the
-- newest of them if this call made any, and the codes of each order. Codes are joined with nothing between them.
-- ARGV after the history: what the caller has seen, and what the mark holds (each: mended, total, newest code or '');
-- the length of a code; then for each order: how many codes it wants, their owner (a digest, or ''), how many of its
-- candidates may be registered, while the rest may only be found, and the candidates.
local length, first_order = tonumber(ARGV[8]), 9
local function refuse(status) return {0, {status, 0, 0, '', {}}} end

local text, mend, counted = unpack(redis.call('HMGET', key, '#record', '#mended', '#replicas'))
local is_json, record = pcall(cjson.decode, text or '{}')
local mended = tonumber(mend or 0)
if not (is_json and type(record) == 'table' and mended) then return refuse('damaged') end
if not record.shard then return refuse('frozen') end
if record.format ~= '1' then return refuse('newer') end
if record.frozen then return refuse('frozen') end

local function has(code) return redis.call('HEXISTS', key, code) == 1 end
local total = redis.call('HLEN', key) - 1 - (mend and 1 or 0) - (counted and 1 or 0)

local function is_short_of(seen_mended, seen_total, newest)
  if mended ~= tonumber(seen_mended) then return mended < tonumber(seen_mended) end
  return total < tonumber(seen_total) or (newest ~= '' and not has(newest))
end
if is_short_of(unpack(ARGV, 2, 4)) or is_short_of(unpack(ARGV, 5, 7)) then
  record.frozen = 'lowered'
  redis.call('HSET', key, '#record', cjson.encode(record))
  return refuse('frozen')
end
if lacks_replicas then return lacks_replicas end

local newest = ''
local function register(code, owner)
  redis.call('HSET', key, code, owner)
  total, newest = total + 1, code
  return code
end

local function register_any(wanted, allowed, candidates)
  local chosen, tried = {}, {}
  for i = 1, allowed do
    local code = string.sub(candidates, (i - 1) * length + 1, i * length)
    if not tried[code] and not has(code) then chosen[#chosen + 1] = code end
    tried[code] = true
    if #chosen == wanted then
      for _, each in ipairs(chosen) do register(each, '') end
      return table.concat(chosen)
    end
  end
  return ''
end

-- The owner may have any of the candidates, even after a free one: that one may have been denied at the time.
local function register_for(owner, allowed, candidates)
  local count = #candidates / length
  local function code(i) return string.sub(candidates, (i - 1) * length + 1, i * length) end
  local owners = redis.call('HMGET', key, struct.unpack(string.rep('c' .. length, count), candidates))
  for i = 1, count do
    if owners[i] == owner then return code(i) end
  end
  for i = 1, allowed do
    if not owners[i] then return register(code(i), owner) end
  end
  return ''
end

local codes = {}
for i = first_order, #ARGV, 4 do
  local wanted, owner, allowed, candidates = tonumber(ARGV[i]), ARGV[i + 1], tonumber(ARGV[i + 2]), ARGV[i + 3]
  codes[#codes + 1] = owner == '' and register_any(wanted, allowed, candidates)
    or register_for(owner, allowed, candidates)
end

if newest ~= '' and record.used ~= 'true' then
  record.used = 'true'
  redis.call('HSET', key, '#record', cjson.encode(record))
elseif newest == '' and (#codes == 0 or replicas > 0) then
  -- A replica or a full Redis still answers reads, so only a write shows that registrations would work. And WAIT covers
  -- only this connection's writes, while a code that was found may be another's that no replica has yet.
  redis.call('HSET', key, '#record', text)
end
return {replicas, {'ok', mended, total, newest, codes}}
