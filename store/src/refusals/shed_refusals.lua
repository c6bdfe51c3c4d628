#!lua flags=allow-oom
-- Drops some of a trigger's kept refusals, because memory is short.
-- Arguments: trigger id, how many bytes. Returns how many it dropped.
--@include refusals

if Trigger.load() then return Refusals.drop(tonumber(ARGV[2])) end
Refusals.remove_all(ARGV[1])
return 0
