#!lua flags=no-writes
-- Arguments: most timers. Returns the time; those that are due, oldest first; and when the next of the others is, or false.
--@include clock

local later = redis.call('ZRANGE', keys.due, '(' .. digits(now_ms), '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2]
return { now_ms, redis.call('ZRANGE', keys.due, '-inf', now_ms, 'BYSCORE', 'LIMIT', 0, ARGV[1]), tonumber(later or '') or false }
