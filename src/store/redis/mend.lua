-- Notes the time at which `advance` listed codes.
if lacks_replicas then return lacks_replicas end
local time = redis.call('TIME')
redis.call('HSET', key, '#mended', string.format('%d', time[1] * 1000 + math.floor(time[2] / 1000)))
return {replicas, 0}
