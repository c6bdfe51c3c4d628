#!lua flags=allow-oom
-- Points a fixed path at a trigger, before the trigger is stored with it.
-- Arguments: path, trigger id, claim. Returns the claim of another trigger that holds the path, or false.
local path, id, claim = ARGV[1], ARGV[2], ARGV[3]
local held = redis.call('HGET', keys.paths, path)
if held and string.sub(held, 1, #id) ~= id then return held end
redis.call('HSET', keys.paths, path, claim)
return false
