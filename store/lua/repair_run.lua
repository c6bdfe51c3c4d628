#!lua flags=allow-oom
-- An operator's change to one run. Arguments: position, tag, action.
-- Returns { 'done' }, { 'missing' }, or { 'refused', state } if the action does not apply in that state.
--@include dedupe
--@include transition

local trigger = load_trigger()
local run, entry = find_run(tonumber(ARGV[1]), ARGV[2])
if not trigger or not run then return { 'missing', '' } end

local action, state = ARGV[3], run.state
if action == 'retry' and (state == 'failed' or state == 'cancelled' or state == 'retrying') then
  run.attempt, run.token = 0, ''
  transition(trigger, run, 'queued')
elseif action == 'cancel' and (state == 'queued' or state == 'running' or state == 'retrying') then
  transition(trigger, run, 'cancelled')
elseif action == 'discard' and state ~= 'running' then
  if entry.dedupe_key ~= '' then forget_id(trigger, entry.dedupe_key, run.position) end
  remove_run(trigger, run)
elseif not (action == 'retry' and state == 'queued' or action == 'cancel' and state == 'cancelled') then
  return { 'refused', state }
end
save_tally(trigger)
return { 'done', '' }
