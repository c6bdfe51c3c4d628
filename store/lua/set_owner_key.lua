#!lua flags=allow-oom
-- Arguments: a key's digest and record. It takes the place of the earlier key.
redis.call('DEL', keys.api_keys)
redis.call('HSET', keys.api_keys, ARGV[1], ARGV[2])
