#!lua
-- Lets the services use the directory or a partition. Arguments: the restore's id, and the marker.
-- Returns 0 if another restore has taken over.
if redis.call('GET', keys.restoring) ~= ARGV[1] then return 0 end
redis.call('SET', keys.marker, ARGV[2])
redis.call('DEL', keys.restoring)
return 1
