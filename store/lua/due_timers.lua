#!lua flags=no-writes
-- Arguments: most timers. Returns those that are due, oldest first.
--@include clock

return redis.call('ZRANGE', keys.timers, '-inf', now_ms, 'BYSCORE', 'LIMIT', 0, ARGV[1])
