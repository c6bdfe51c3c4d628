#!lua flags=no-writes
-- Arguments: the most to return. Returns what may now be removed from the archive: nothing during a backup.
--@include clock

if redis.call('EXISTS', keys.archive_hold) == 1 or redis.call('HEXISTS', keys.mover, 'behind') == 1 then return {} end
return redis.call('ZRANGE', keys.garbage, 0, now_ms, 'BYSCORE', 'LIMIT', 0, ARGV[1])
