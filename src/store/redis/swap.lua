-- Reads a counter record.
-- Given the expected text ('' for none), a new one and whether it needs confirming, it swaps the record first.
local record, must_confirm = redis.call('HGET', key, '#record'), ARGV[4] == '1'
if ARGV[3] then
  if (record or '') ~= ARGV[2] then return redis.error_reply('CONFLICT the record has changed') end
  if must_confirm and lacks_replicas then return lacks_replicas end
  record = ARGV[3]
  redis.call('HSET', key, '#record', record)
end
return {must_confirm and replicas or 0, {record, redis.call('TIME')}}
