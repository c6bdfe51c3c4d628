#!lua flags=allow-oom
-- Extends or settles leases of one trigger. A repeated settle is 'ok' and changes nothing.
-- Arguments: 1 if memory is short, the namespace that the trigger must have or '';
--   then for each range of leases: route, position, count, lease secret, action, and a text and a detail or '':
--     complete, deliver  the result or the answer; a reply
--     retry              the error; `delay least_delay trouble`, any of which may be blank
--     fail, fail_event   the error; for the second, the position of the event of its batch
--     suspend            the state
--   Only a range that leaves its runs nothing of their own has more than one lease.
-- Returns, packed, a status, the end of the lease and a count for each stretch of leases, in order. It may stop early.
-- A status is 'ok', 'stale', 'cancelled', 'suspended', 'nothing_to_wait_for', 'namespace_full' or 'route_gone'.
--@include arguments
--@include health
--@include quota
--@include ungrouping

local MIN_BUSY_MS = 1000
-- As in runs.rs.
local SHARED_RESULT = '\0'

local memory_is_short, namespace = take(1) == '1', take(1)
local is_ours = Trigger.load() and (namespace == '' or namespace == trigger.namespace)
local actions, room = {}, nil

-- For what a run keeps beyond its event. Work under way may overdraw the quota.
local function fits(bytes)
  room = room or overdraft_room(trigger.namespace)
  return bytes <= room - (trigger.bytes - trigger.counted_bytes)
end

local function is_tight()
  return memory_is_short or not fits(1024)
end

function actions.extend(route, run)
  Runs.set_due(route, run, math.min(now_ms + run.term_ms, run.started_ms + route.attempt_ms))
  if run.due_ms > now_ms then return 'ok', run.due_ms end
  Failures.expire(route, run, is_tight())
  return 'stale'
end

function actions.complete(route, run, result, reply)
  if result ~= '' and not fits(#result) then result = Texts.get(Texts.NOT_KEPT) end
  local shared = result ~= '' and run.count > 1 and Texts.use(SHARED_RESULT .. result, run.count, true, true)
  if shared and shared ~= Texts.NOT_KEPT then
    run.answer = shared
  elseif result ~= '' then
    -- The rest of the range comes next.
    run.has_parts, run.count = true, 1
    Parts.set(Parts.owner(route, run.position), 'result', result)
  end
  if reply ~= '' and trigger.waits and fits(#reply) then
    run.has_parts = true
    Parts.set(Parts.owner(route, run.split > 0 and run.split or run.position), 'reply', reply)
  end
  Runs.transition(route, run, 'succeeded')
  Health.note_answer(route, run)
end

function actions.deliver(route, run, answer, reply)
  run.answer = answer ~= '' and Texts.use(answer, run.count, is_tight()) or nil
  actions.complete(route, run, '', reply)
end

function actions.retry(route, run, error, terms)
  local delay_ms, least_ms, trouble = string.match(terms, '^(%d*) (%d*) (%l*)$')
  local earlier_ms, is_alone = Failures.last_ms(run), trouble ~= '' and Health.fails_alone(route, run)
  Failures.note(route, run, error, is_tight())
  if trouble ~= 'busy' then
    Failures.retry_or_fail(route, run, tonumber(delay_ms), tonumber(least_ms))
  elseif is_alone then
    -- It spends no attempt, so its backoff grows with the time since it was last turned away.
    local wait_ms = math.min(2 * (now_ms - earlier_ms), route.max_backoff_ms)
    run.attempt = run.attempt - 1
    Runs.transition(route, run, 'retrying', now_ms + math.max(wait_ms, tonumber(least_ms) or 0, MIN_BUSY_MS))
  else
    Runs.release(route, run)
  end
  if trouble == '' then return Health.note_answer(route, run) end
  if is_alone then return Health.end_recovery_if_idle(route) end
  return Health.note_trouble(route, run, trouble, tonumber(least_ms)) and 'route_gone' or nil
end

function actions.fail_event(route, run, error, position)
  Ungrouping.fail_one(route, run, tonumber(position), error, is_tight())
end

function actions.fail(route, run, error)
  -- Earlier failures are each run's own. The rest of the range comes next.
  if run.failure ~= '' then run.count = 1 end
  Failures.note(route, run, error, is_tight())
  Runs.transition(route, run, 'failed')
end

actions.release = Runs.release

function actions.suspend(route, run, state)
  local callbacks, unseen = Callbacks.of(route, run), {}
  for _, callback in ipairs(callbacks) do
    if callback.stage ~= 'seen' and not callback.replaced then unseen[callback.state] = true end
  end
  if not next(unseen) then return 'nothing_to_wait_for' end
  if not fits(#state) then return 'namespace_full' end
  for _, callback in ipairs(callbacks) do
    if callback.stage == 'new' then
      callback.stage = 'awaited'
      Callbacks.put(callback)
    end
  end
  Parts.set(Parts.owner(route, run.position), 'state', state)
  run.resumes, run.just_suspended = true, true
  -- An executor that cancels one callback and waits for another is not woken for that.
  Runs.transition(route, run, unseen.waiting and not (unseen.called or unseen['timed-out']) and 'suspended' or 'queued')
end

local function update(route, run, token, action, text, detail)
  if not run or run.token ~= token then return 'stale' end
  if run.state == 'cancelled' then return 'cancelled' end
  if action == 'extend' and run.just_suspended and now_ms < run.started_ms + route.attempt_ms then return 'suspended' end
  -- Only a settle leaves its secret on a run that is no longer running.
  if run.state ~= 'running' then return action == 'extend' and 'stale' or 'ok' end
  return actions[action](route, run, text, detail)
end

local results = {}
while more_arguments() and work_left > 0 do
  local serial, position, count, token, action, text, detail = take(7)
  local route, from, to = is_ours and Routes.get(serial), tonumber(position), position + count
  while from < to do
    local run = route and Blocks.get(route, from, to - from)
    local status, expires_ms = update(route, run, token, action, text, detail)
    local updated = run and run.count or 1
    results[#results + 1], from = cmsgpack.pack(status or 'ok', expires_ms or 0, updated), from + updated
  end
end
if is_ours then Trigger.save() end
return table.concat(results)
