#!lua flags=no-writes
-- Arguments: the digest of a URL token. Returns the partition's marker, and the id and sealed record of the
-- trigger that it was issued for, each false if it is not there.
local id = redis.call('HGET', keys.tokens, ARGV[1])
return { redis.call('GET', keys.marker), id, id and redis.call('HGET', keys.triggers, id) }
