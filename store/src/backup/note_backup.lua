#!lua flags=allow-oom
-- Arguments: when a backup was taken. One that began earlier and ended later changes nothing.
if tonumber(ARGV[1]) > tonumber(redis.call('HGET', keys.backups, 'taken_ms') or 0) then
  redis.call('HSET', keys.backups, 'taken_ms', ARGV[1])
end
