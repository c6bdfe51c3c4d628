#!lua flags=allow-oom
-- Reserves a trigger's name, the first step of creating it.
-- Arguments: `namespace/name`, a fresh id. Returns the id that holds the name.
local name, fresh = ARGV[1], ARGV[2]
local holder = redis.call('ZRANGE', keys.names, '[' .. name .. ' ', '(' .. name .. '!', 'BYLEX')[1]
if holder then return string.sub(holder, #name + 2) end
redis.call('ZADD', keys.names, 0, name .. ' ' .. fresh)
return fresh
