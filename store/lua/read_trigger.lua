#!lua flags=no-writes
-- Arguments: id. Returns the partition's marker, the sealed record ('' if deleted, false if never stored), and figures.
--@include figures
--@include trigger

local trigger = load_trigger()
return { redis.call('GET', keys.marker), redis.call('HGET', keys.triggers, ARGV[1]), trigger and figures_of(trigger) or {} }
