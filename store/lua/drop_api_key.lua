#!lua flags=allow-oom
-- Arguments: the key's member.
--@include api_keys

drop_key(ARGV[1])
