-- Registers codes, all or none. Returns a status, when the registrations were last mended, their total, and the chosen codes.
-- ARGV: what the caller has seen (mended, total, its newest code or ''); how many codes it wants; their owner (a
-- digest, or ''); how many of the candidates may be registered, while the rest may only be found; the candidates.
local key, first = KEYS[1], 7
local seen_mended, seen_total, newest = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
local wanted, owner, allowed = tonumber(ARGV[4]), ARGV[5], tonumber(ARGV[6])

local text, mend = unpack(redis.call('HMGET', key, '#record', '#mended'))
local is_json, record = pcall(cjson.decode, text or '{}')
local mended = tonumber(mend or 0)
if not (is_json and type(record) == 'table' and mended) then return {'damaged', 0, 0, {}} end
if not record.shard then return {'frozen', 0, 0, {}} end
if record.format ~= '1' then return {'newer', 0, 0, {}} end
if record.frozen then return {'frozen', 0, 0, {}} end

local function has(code) return redis.call('HEXISTS', key, code) == 1 end
local function set(field, value)
  record[field] = value
  redis.call('HSET', key, '#record', cjson.encode(record))
end

local total = redis.call('HLEN', key) - (mend and 2 or 1)
local has_shrunk = total < seen_total or (newest ~= '' and not has(newest))
if mended < seen_mended or (mended == seen_mended and has_shrunk) then
  set('frozen', 'lowered')
  return {'frozen', 0, 0, {}}
end

if wanted == 0 then
  -- A replica or a full Redis still answers reads, so only a write shows that registrations would work.
  redis.call('HSET', key, '#record', text)
  return {'unchanged', mended, total, {}}
end

if owner ~= '' then
  for i = first, #ARGV do
    if redis.call('HGET', key, ARGV[i]) == owner then return {'unchanged', mended, total, {ARGV[i]}} end
  end
end

local chosen, tried = {}, {}
for i = first, first + allowed - 1 do
  if #chosen == wanted then break end
  if not tried[ARGV[i]] and not has(ARGV[i]) then chosen[#chosen + 1] = ARGV[i] end
  tried[ARGV[i]] = true
end
if #chosen < wanted then return {'unchanged', mended, total, {}} end

for _, code in ipairs(chosen) do redis.call('HSET', key, code, owner) end
if record.used ~= 'true' then set('used', 'true') end
return {'registered', mended, total + wanted, chosen}
