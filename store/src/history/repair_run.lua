#!lua flags=allow-oom
-- An operator's changes to some runs of one trigger.
-- Arguments: action, the namespace that the runs must have or '', the states that it changes, and the one in which there
--   is nothing left for it to do. Then for each run its route, position and tag, and three more or '':
--   for a discard, its delivery id's digests, and 1 if that id is its whole split's;
--   for a retry, what today's expressions make of the run: 'queued', its order key and timing; or 'filtered' and why.
-- The action 'ungroup' is a retry after which each event of a batch runs by itself.
-- Returns for each { 'done' }, { 'missing' }, { 'refused', state } if the action does not apply in that state, or
-- { 'unjudged' } for a retry without that addition of a run that failed in an expression. It may stop early.
--@include arguments
--@include arrival
--@include forgetting
--@include removal

local action, namespace, changed_states, done_state = take(4)
local is_ours = Trigger.load() and (namespace == '' or namespace == trigger.namespace)
local actions = {}

function actions.retry(route, run, standing, detail, timing)
  local is_unjudged = run.state == 'failed' and run.started_ms == 0
  if is_unjudged and standing == '' then return 'unjudged' end
  run.attempt, run.token, run.just_suspended, run.fails_alone = 0, '', false, false
  if run.state == 'retrying' then return Runs.transition(route, run, 'queued') end
  if is_unjudged and standing == 'filtered' then
    Failures.note(route, run, detail)
    return Runs.transition(route, run, 'filtered')
  end
  if is_unjudged then run.order_key = detail end
  if is_unjudged and timing ~= '' then Arrival.set_timing(run, timing) end
  Runs.enqueue(route, run)
end

function actions.ungroup(route, run, ...)
  return actions.retry(route, run, ...) or Ungrouping.dissolve(route, run)
end

-- What a retry does for a run that is queued already.
local function end_wait(route, run)
  local group = run.group and Groups.get(route, run.group)
  if not run.not_before and not group then return end
  if group then
    group.ready_ms = 0
    Groups.close(route, group)
    Groups.put(route, group)
  end
  run.not_before = nil
  if run.state == 'waiting' then Runs.make_ready(route, run) else Blocks.put(route, run) end
end

function actions.cancel(route, run)
  Runs.transition(route, run, 'cancelled')
end

local function has_runs(position)
  for _, route in ipairs(Routes.all()) do
    if Blocks.get(route, position) then return true end
  end
end

function actions.discard(route, run, digests, is_of_split)
  remove_runs(route, run)
  Tally.report(route, run, 'discarded')
  if digests == '' then return end
  if is_of_split == '1' and run.split > 0 then
    if not next(Deliveries.get_split(run.split).routes) then Forgetting.free(digests, run.split) end
  elseif not has_runs(run.position) then
    Forgetting.free(digests, run.position)
  end
end

local function repair(serial, position, tag, ...)
  local route, run = Runs.find(serial, position, tag)
  if not is_ours or not run then return { 'missing', '' } end
  local state = shown_state(run.state)
  if state == done_state and state == 'queued' then end_wait(route, run) end
  if state == done_state and action == 'ungroup' then Ungrouping.dissolve(route, run) end
  if state == done_state then return { 'done', '' } end
  if not string.find(changed_states, state, 1, true) then return { 'refused', state } end
  return { actions[action](route, run, ...) or 'done', '' }
end

local results = {}
while more_arguments() and work_left > 0 do results[#results + 1] = repair(take(6)) end
if is_ours then Trigger.save() end
return results
