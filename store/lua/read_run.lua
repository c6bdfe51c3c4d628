#!lua flags=no-writes
-- Arguments: position, tag. Returns the trigger's namespace and name, the run's row and its result, or false.
--@include callback
--@include run
--@include trigger

local trigger = load_trigger()
local run = find_run(tonumber(ARGV[1]), ARGV[2])
local entry = run and load_entry(run.position)
if not trigger or not entry then return false end
local callback_rows = {}
for i, callback in ipairs(callbacks_of(run)) do callback_rows[i] = callback_row(callback) end
local full_row = row(run, entry, MAX_KEPT_ERRORS, callback_rows)
return { trigger.namespace, trigger.name, full_row, get_part(run.position, 'result') or '' }
