#!lua flags=allow-oom
-- The first step of deleting a namespace: from here it gains no trigger and no key.
-- Arguments: name, 1 to force. Returns 0 if it has triggers, and is not forced.
local name = ARGV[1]
if ARGV[2] ~= '1' and redis.call('ZLEXCOUNT', keys.names, '[' .. name .. '/', '(' .. name .. '0') > 0 then return 0 end
if redis.call('HEXISTS', keys.namespaces, name) == 1 then redis.call('SADD', keys.closing, name) end
return 1
