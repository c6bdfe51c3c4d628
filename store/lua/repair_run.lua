#!lua flags=allow-oom
-- An operator's change to one run.
-- Arguments: position, tag, action, the namespace and the state that the run must have, each '' for any.
--   A retry may add what today's expressions make of the run: 'queued' and its order key, or 'filtered' and why.
-- Returns { 'done' }, { 'missing' }, { 'refused', state } if the action does not apply in that state, or
-- { 'unjudged' } for a retry without that addition of a run that failed in an expression.
--@include failure
--@include removal

local action, namespace, required, standing, detail = unpack(ARGV, 3, 7)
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
  local is_unjudged = state == 'failed' and run.started_ms == 0
  if is_unjudged and not standing then return { 'unjudged', '' } end
  if run.shared > 0 then redis.call('HINCRBY', keys.parts, part_field(run.shared, 'wrong'), -1) end
  run.attempt, run.token, run.just_suspended = 0, '', false
  if is_unjudged and standing == 'filtered' then
    note_failure(trigger, run, detail)
    transition(trigger, run, 'filtered')
  else
    if is_unjudged then run.order_key = detail end
    open_runs(trigger, run.shared, 1)
    enqueue(trigger, run)
  end
elseif action == 'cancel' and IS_UNFINISHED[state] then
  transition(trigger, run, 'cancelled')
elseif action == 'discard' and state ~= 'running' then
  remove_run(trigger, run, true)
  report(run.position, run.tag, 'discarded', run.attempt)
elseif not (action == 'retry' and state == 'queued' or action == 'cancel' and state == 'cancelled') then
  return { 'refused', state }
end
save_runs(trigger)
return { 'done', '' }
