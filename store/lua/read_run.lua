#!lua flags=no-writes
-- Arguments: position, tag. Returns the trigger's namespace and name, the run's row and its result, or false.
--@include run
--@include trigger

local trigger = load_trigger()
local run, entry = find_run(tonumber(ARGV[1]), ARGV[2])
if not trigger or not run then return false end
return { trigger.namespace, trigger.name, row(run, entry, MAX_KEPT_FAILURES), get_part(run.position, 'result') or '' }
