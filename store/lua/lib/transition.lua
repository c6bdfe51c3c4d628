-- Changes runs. Each adds a run to its new places before it takes it from the old ones.
--@include index
--@include run
--@include sizes
--@include sweep_timer
--@include tally
--@include turns

local function run_timer(trigger_id, position)
  return trigger_id .. ':' .. digits(position)
end

local function is_retained(state)
  for _, retained in ipairs(RETAINED_STATES) do
    if state == retained then return true end
  end
  return false
end

local function index_members(run)
  local position = digits(run.position)
  local ended = is_retained(run.state) and table.concat({ 'ended', run.state, digits(run.changed_ms), position }, ':')
  return { run.state .. ':' .. position, ended or nil }
end

local function save_progress(run)
  redis.call('HSET', keys.progress, digits(run.position), pack_progress(run))
end

-- Moves the end of a lease or of a backoff.
local function set_due(trigger, run, due_ms)
  run.due_ms = due_ms
  redis.call('ZADD', keys.timers, due_ms, run_timer(trigger.id, run.position))
  save_progress(run)
end

local function leave_index(trigger, run, members, had_timer)
  if run.indexed then
    redis.call('ZREM', keys.index, unpack(members))
  else
    trigger.waiting = trigger.waiting - 1
  end
  if had_timer then redis.call('ZREM', keys.timers, run_timer(trigger.id, run.position)) end
end

-- Puts a run in another state. `due_ms` is for 'running' and 'retrying'.
local function transition(trigger, run, state, due_ms)
  local old_members, had_timer = index_members(run), run.due_ms > 0
  run.state, run.changed_ms, run.due_ms = state, now_ms, 0
  if state == 'queued' then join_turns(trigger) end
  if is_retained(state) and not trigger.sweep_is_set then
    sweep_by(trigger, now_ms)
    trigger.sweep_is_set = true
  end
  for _, member in ipairs(index_members(run)) do redis.call('ZADD', keys.index, 0, member) end
  if due_ms then set_due(trigger, run, due_ms) else save_progress(run) end
  leave_index(trigger, run, old_members, had_timer and not due_ms)
  if not run.indexed then trigger.bytes = trigger.bytes + PROGRESS_BYTES end
  run.indexed = true
end

local function note_failure(trigger, run, error)
  run.failures = run.failures + 1
  put_part(trigger, run.position, run.failures,
    table.concat({ run.attempt, digits(run.started_ms), digits(now_ms), error }, ' '))
  if run.failures > MAX_KEPT_FAILURES then drop_part(trigger, run.position, run.failures - MAX_KEPT_FAILURES) end
end

-- Spends the current attempt. Without `delay_ms`, the trigger's backoff applies.
local function fail_attempt(trigger, run, error, delay_ms)
  note_failure(trigger, run, error)
  if run.attempt >= trigger.max_attempts then return transition(trigger, run, 'failed') end
  -- The exponent is capped because 0 times infinity is not a number.
  local backoff_ms = math.min(trigger.backoff_ms * 3 ^ math.min(run.attempt - 1, 64), trigger.max_backoff_ms)
  transition(trigger, run, 'retrying', now_ms + (delay_ms or math.floor(backoff_ms * (0.8 + 0.4 * math.random()))))
end

local function remove_run(trigger, run)
  -- The entry goes first: without its progress record it would read as a run that waits.
  redis.call('XDEL', keys.runs, digits(run.position))
  for number = math.max(run.failures - MAX_KEPT_FAILURES, 0) + 1, run.failures do
    drop_part(trigger, run.position, number)
  end
  if run.state == 'succeeded' then drop_part(trigger, run.position, 'result') end
  if run.shared > 0 then
    drop_part(trigger, run.position, 'item')
    if redis.call('HINCRBY', keys.parts, part_field(run.shared, 'users'), -1) <= 0 then
      drop_part(trigger, run.shared, 'body')
      drop_part(trigger, run.shared, 'head')
      redis.call('HDEL', keys.parts, part_field(run.shared, 'users'))
    end
  end
  redis.call('HDEL', keys.progress, digits(run.position))
  leave_index(trigger, run, index_members(run), run.due_ms > 0)
  trigger.bytes = trigger.bytes - run.size - ENTRY_BYTES - (run.indexed and PROGRESS_BYTES or 0)
end
