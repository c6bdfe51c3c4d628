#!lua
-- The last step of `init`. Arguments: marker, the default namespace, the owner key's digest and record.
-- Returns 0 if this Redis was prepared before.
if redis.call('EXISTS', keys.marker) == 1 then return 0 end
redis.call('HSET', keys.namespaces, ARGV[2], '')
redis.call('HSET', keys.api_keys, ARGV[3], ARGV[4])
redis.call('SET', keys.marker, ARGV[1])
return 1
