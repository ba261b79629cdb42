-- Forgets the replicas that are gone. The field stays, since a sidecar of 0.1.0 counts it among the codes.
if replicas > 0 and redis.call('HLEN', key) > 0 then redis.call('HSET', key, '#replicas', online) end
return {online, 0}
