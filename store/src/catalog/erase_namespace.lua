#!lua flags=allow-oom
-- The last step of deleting a namespace. Arguments: name. Returns 1 if it must be called again.
--@include api_keys
--@include audit
--@include operation

local COUNT = 500

local name = ARGV[1]
if redis.call('SISMEMBER', keys.closing, name) == 0 then return 0 end
local key_members, claims = first_under(keys.key_names, name, COUNT), first_under(keys.live, name, COUNT)
for _, member in ipairs(key_members) do drop_key(member) end
for _, claim in ipairs(claims) do redis.call('ZREM', keys.live, claim) end
if drop_oldest_entries(name, COUNT) + Operations.drop_some(name) + #key_members + #claims > 0 then return 1 end
redis.call('HDEL', keys.byte_quotas, name)
redis.call('ZREM', keys.namespace_names, name)
redis.call('HDEL', keys.namespaces, name)
redis.call('SREM', keys.closing, name)
return 0
