-- Fills orders, each whole or not at all. Codes are joined with nothing between them.
-- ARGV: the expected revision, mend and total; two codes that must be there, or ''; the length of a code; then for each
-- order: how many codes it wants, their owner (a digest, or ''), how many of its candidates may be claimed, while the
-- rest may only be found, and the candidates.
local length, first_order = tonumber(ARGV[6]), 7
local function has(code) return redis.call('HEXISTS', key, code) == 1 end
local total = count_codes()
local has_witnesses = (ARGV[4] == '' or has(ARGV[4])) and (ARGV[5] == '' or has(ARGV[5]))
if not (record and revision == ARGV[1] and (mended or '0') == ARGV[2] and total >= tonumber(ARGV[3]) and has_witnesses) then
  return answer(false, {total, false, has_witnesses and 1 or 0, false})
end
if lacks_replicas then return lacks_replicas end

local newest = false
local function claim(code, owner)
  redis.call('HSET', key, code, owner)
  total, newest = total + 1, code
  return code
end

local function claim_any(wanted, allowed, candidates)
  local chosen, tried = {}, {}
  for i = 1, allowed do
    local code = string.sub(candidates, (i - 1) * length + 1, i * length)
    if not tried[code] and not has(code) then chosen[#chosen + 1] = code end
    tried[code] = true
    if #chosen == wanted then
      for _, each in ipairs(chosen) do claim(each, '') end
      return table.concat(chosen)
    end
  end
  return ''
end

-- The owner may have any of the candidates, even after a free one: that one may have been denied at the time.
local function claim_for(owner, allowed, candidates)
  local count = #candidates / length
  local function code(i) return string.sub(candidates, (i - 1) * length + 1, i * length) end
  local owners = redis.call('HMGET', key, struct.unpack(string.rep('c' .. length, count), candidates))
  for i = 1, count do
    if owners[i] == owner then return code(i) end
  end
  for i = 1, allowed do
    if not owners[i] then return claim(code(i), owner) end
  end
  return ''
end

local codes = {}
for i = first_order, #ARGV, 4 do
  local wanted, owner, allowed, candidates = tonumber(ARGV[i]), ARGV[i + 1], tonumber(ARGV[i + 2]), ARGV[i + 3]
  codes[#codes + 1] = owner == '' and claim_any(wanted, allowed, candidates)
    or claim_for(owner, allowed, candidates)
end

-- A replica or a full Redis still answers reads, so only a write shows that claims would work. And WAIT covers only
-- this connection's writes, while a code that was found may be another's that no replica has yet.
if not newest and (#codes == 0 or online + least > 0) then redis.call('HSET', key, '#record', record) end
-- The caller has the record.
record = false
return answer(true, {total, newest, 1, codes})
