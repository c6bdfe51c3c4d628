#!lua flags=no-writes
-- Arguments: position, tag. Returns the trigger's namespace and name, the run's row and its result, or false.
--@include run
--@include trigger

local trigger = load_trigger()
local run = find_run(tonumber(ARGV[1]), ARGV[2])
local entry = run and load_entry(run.position)
if not trigger or not entry then return false end
return { trigger.namespace, trigger.name, row(run, entry, MAX_KEPT_ERRORS), get_part(run.position, 'result') or '' }
