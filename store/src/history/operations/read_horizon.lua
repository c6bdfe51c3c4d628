#!lua flags=no-writes
-- Returns the newest position that a partition has given out, and its time.
--@include clock

local newest = redis.call('ZRANGE', keys.recent, 0, 0, 'REV', 'WITHSCORES')[2]
return { tonumber(newest) or 0, now_ms }
