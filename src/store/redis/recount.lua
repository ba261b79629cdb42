-- Stores the number of replicas that are online.
if counted or online > 0 then
  counted, least = online, online
  redis.call('HSET', key, '#replicas', online)
end
return answer(true, {count_codes(), false, 1, false})
