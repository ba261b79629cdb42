-- ARGV: the expected history, the time of the mend that this call completes or '', and codes to claim for no owner.
if history ~= ARGV[1] then return redis.error_reply('CONFLICT the history has changed') end
if lacks_replicas then return lacks_replicas end
for i = 3, #ARGV do redis.call('HSETNX', key, ARGV[i], '') end
if ARGV[2] ~= '' then
  mended = ARGV[2]
  redis.call('HSET', key, '#mended', mended)
end
return answer(true, {count_codes(), false, 1, false})
