#!lua flags=no-writes
-- Returns a trigger's namespace, name, queue, 1 if it is paused, and its figures; or false.
--@include figures
--@include trigger

local trigger = load_trigger()
return trigger and { trigger.namespace, trigger.name, trigger.queue, trigger.paused, figures_of(trigger, {}) } or false
