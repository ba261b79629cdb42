-- Reads a counter. Given the expected revision ('' for none), a new text and whether that needs replicas, it swaps first.
if not ARGV[1] then return answer(false) end
if revision ~= ARGV[1] then return redis.error_reply('CONFLICT the record has changed') end
if ARGV[3] == '1' and lacks_replicas then return lacks_replicas end
record = ARGV[2]
redis.call('HSET', key, '#record', record)
return answer(true)
