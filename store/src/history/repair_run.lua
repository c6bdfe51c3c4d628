#!lua flags=allow-oom
-- An operator's changes to some runs of one trigger.
-- Arguments: action, the namespace that the runs must have or '', the states that it changes, the one in which there
--   is nothing left for it to do, the time before which they must have last changed or '', and an operation's step or ''.
--   Then for each stretch of runs its route, first position, tag and length, and three more, which are '' unless it has one run:
--   for a discard, its delivery id's digests, and the first position of the split whose id that is, or 0;
--   for that or a cancel, as the third, the most events that its group may have;
--   for a retry, what today's expressions make of the run: 'queued', its order key and timing; or 'filtered' and why.
-- The action 'ungroup' is a retry after which each event of a batch runs by itself.
-- Returns false if the step may not be taken. Else, for as many runs at a time as share it, their number and 'done',
-- 'missing', 'changed', 'refused' and the state if the action does not apply in that, or 'unjudged' for a retry without
-- that addition of runs that failed in an expression. Unless it is a step, it may stop early.
--@include arguments
--@include arrival
--@include discarding
--@include marks

local action, namespace, changed_states, done_state, changed_before_ms, step = take(6)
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

local function has_grown(route, run, most_events)
  return most_events ~= '' and run.group and run.state ~= 'grouped' and Groups.get(route, run.group).size > tonumber(most_events)
end

function actions.cancel(route, run, _, _, most_events)
  if has_grown(route, run, most_events) then return 'changed' end
  Runs.transition(route, run, 'cancelled')
end

function actions.discard(route, run, digests, split, most_events)
  if has_grown(route, run, most_events) then return 'changed' end
  Discarding.remove(route, run)
  Discarding.free_id(run.position, digests, tonumber(split))
end

local function repair(route, run, ...)
  local state = shown_state(run.state)
  if state == done_state and state == 'queued' then end_wait(route, run) end
  if state == done_state and action == 'ungroup' then Ungrouping.dissolve(route, run) end
  if state == done_state then return 'done', '' end
  if not string.find(changed_states, state, 1, true) then return 'refused', state end
  if changed_before_ms ~= '' and run.changed_ms >= tonumber(changed_before_ms) then return 'changed', '' end
  return actions[action](route, run, ...) or 'done', ''
end

local results, done, left = {}, 0, 0

local function repair_stretch(serial, first, tag, length, ...)
  local route, position, last = is_ours and Routes.get(serial), tonumber(first), first + length - 1
  while position <= last do
    local run, count, outcome, state = route and Blocks.get(route, position, last - position + 1), 1, 'missing', ''
    if run and string.sub(run.source, 1, #tag) == tag then count, outcome, state = run.count, repair(route, run, ...) end
    if outcome == 'done' then done = done + count else left = left + count end
    position, results[#results + 1] = position + count, { count, outcome, state }
  end
end

if step ~= '' and not (is_ours and Marks.allows(step)) then return false end
while more_arguments() and (work_left > 0 or step ~= '') do repair_stretch(take(7)) end
if step ~= '' then Marks.advance(step, done, left) end
if is_ours then Trigger.save() end
return results
