#!lua flags=no-writes
-- Arguments: the most to return. Returns the timers of shelves that are due.
--@include clock

return redis.call('ZRANGE', keys.returns, 0, now_ms, 'BYSCORE', 'LIMIT', 0, ARGV[1])
