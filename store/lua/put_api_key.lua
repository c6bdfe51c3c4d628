#!lua flags=allow-oom
-- Arguments: the key's member and record, the most keys for its namespace, then the members of keys that it replaces.
-- Returns 'stored', 'no_namespace' or 'too_many'.
--@include api_keys
--@include namespace

local namespace = string.match(ARGV[1], '^%S+')
if namespace ~= '-' and not is_open(namespace) then return 'no_namespace' end
if count_under(keys.key_names, namespace) >= tonumber(ARGV[3]) then return 'too_many' end
for i = 4, #ARGV do drop_key(ARGV[i]) end
put_key(ARGV[1], ARGV[2])
return 'stored'
