#!lua flags=allow-oom
-- An operator's change to one run.
-- Arguments: position, tag, action, the namespace and the state that the run must have, each '' for any.
-- Returns { 'done' }, { 'missing' }, or { 'refused', state } if the action does not apply in that state.
--@include removal

local action, namespace, required = ARGV[3], ARGV[4], ARGV[5]
local trigger = load_trigger()
local run = trigger and (namespace == '' or namespace == trigger.namespace) and find_run(tonumber(ARGV[1]), ARGV[2])
if not run then return { 'missing', '' } end

local state = shown_state(run.state)
if required ~= '' and required ~= state then
  return { 'refused', state }
elseif action == 'retry' and state == 'retrying' then
  run.attempt, run.token = 0, ''
  transition(trigger, run, 'queued')
elseif action == 'retry' and (state == 'failed' or state == 'cancelled') then
  run.attempt, run.token, run.just_suspended = 0, '', false
  open_runs(trigger, run.shared, 1)
  if run.shared > 0 then redis.call('HINCRBY', keys.parts, part_field(run.shared, 'wrong'), -1) end
  enqueue(trigger, run)
elseif action == 'cancel' and IS_UNFINISHED[state] then
  transition(trigger, run, 'cancelled')
elseif action == 'discard' and state ~= 'running' then
  forget_id(trigger, run.dedupe_key, run.position)
  remove_run(trigger, run)
  report(run.position, run.tag, 'discarded', run.attempt)
elseif not (action == 'retry' and state == 'queued' or action == 'cancel' and state == 'cancelled') then
  return { 'refused', state }
end
save_tally(trigger)
return { 'done', '' }
