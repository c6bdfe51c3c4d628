#!lua flags=no-writes
-- Arguments: id. Returns the partition's marker, the sealed record ('' if deleted, false if never stored), and figures.
--@include figures
--@include traffic
--@include trigger

local trigger, figures = load_trigger(), {}
if trigger then
  figures = traffic_with('accepted', trigger.hour, trigger.accepted_in_hour)
  figures.hour = this_hour
  figures = figures_of(trigger, figures)
end
return { redis.call('GET', keys.marker), redis.call('HGET', keys.triggers, ARGV[1]), figures }
