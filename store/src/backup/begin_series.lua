#!lua flags=allow-oom
-- Arguments: a random id. Returns the id of this installation's backups, which is that one if it had none.
redis.call('HSETNX', keys.backups, 'series', ARGV[1])
return redis.call('HGET', keys.backups, 'series')
