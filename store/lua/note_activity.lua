#!lua
-- Adds to a trigger's activity. Arguments: trigger id, a counter, what to add to it, then entries, oldest first.
local MAX_ENTRIES = 100

if redis.call('EXISTS', keys.trigger) == 0 then return end
redis.call('HINCRBY', keys.counters, ARGV[2], ARGV[3])
if #ARGV == 3 then return end
redis.call('ZADD', keys.purgeable, 'NX', 0, ARGV[1])
redis.call('LPUSH', keys.activity, unpack(ARGV, 4))
redis.call('LTRIM', keys.activity, 0, MAX_ENTRIES - 1)
