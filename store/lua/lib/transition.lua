-- Changes a run's state. It adds the run to its new places before it takes it from the old ones.
--@include callback
--@include index
--@include prefix
--@include run
--@include sizes
--@include sweep_timer
--@include tally
--@include turns
--@include writes

local transition

local now_field = digits(now_ms)

local function run_timer(trigger_id, field)
  return trigger_id .. ':' .. field
end

-- The second is nil unless retention applies to it.
local function index_members(run)
  local member = run.state .. ':' .. run.field
  if not IS_RETAINED[run.state] then return member end
  local ended = run.changed_ms == now_ms and now_field or digits(run.changed_ms)
  return member, 'ended:' .. run.state .. ':' .. ended .. ':' .. run.field
end

local function gather_progress(writes, trigger, run)
  known_runs[run.field] = run
  push(writes.progress, run.field, pack_progress(run))
  if run.due_ms > 0 then push(writes.timers, digits(run.due_ms), run_timer(trigger.id, run.field)) end
end

-- For a change other than of state.
local function save_progress(trigger, run)
  gather_progress(gather_for(run), trigger, run)
end

-- Moves the end of a lease or of a backoff.
local function set_due(trigger, run, due_ms)
  run.due_ms = due_ms
  save_progress(trigger, run)
end

local function leave_index(writes, trigger, run, keeps_timer)
  if run.indexed then push(writes.old_index, index_members(run)) else trigger.waiting = trigger.waiting - 1 end
  if run.due_ms > 0 and not keeps_timer then push(writes.old_timers, run_timer(trigger.id, run.field)) end
end

-- Every call that changes runs ends with this.
local function save_runs(trigger, ...)
  flush_runs()
  save_tally(trigger, ...)
end

-- The order set holds `key position` for each unfinished run with a key. Of one key's runs, all but one are blocked.
local function first_with_key(key, count)
  return first_under(keys.order, key, count)
end

local function order_member(run)
  return run.order_key .. ' ' .. run.field
end

local function give_up_key(trigger, run)
  local own = order_member(run)
  if run.state ~= 'blocked' and redis.call('ZSCORE', keys.order, own) then
    local first, second = unpack(first_with_key(run.order_key, 2))
    if first == own then first = second end
    local successor = first and load_progress(position_of(first))
    if successor and successor.state == 'blocked' then transition(trigger, successor, 'queued') end
  end
  redis.call('ZREM', keys.order, own)
end

-- Counts runs of one delivery as unfinished. Where it has several, parts count them, and those that went wrong.
local function open_runs(trigger, shared, count)
  if shared == 0 or redis.call('HINCRBY', keys.parts, part_field(shared, 'open'), count) == count then
    trigger.open = trigger.open + 1
  end
end

local function close_run(trigger, run, went_wrong)
  if run.order_key ~= '' then give_up_key(trigger, run) end
  if run.shared > 0 then
    if went_wrong then redis.call('HINCRBY', keys.parts, part_field(run.shared, 'wrong'), 1) end
    if redis.call('HINCRBY', keys.parts, part_field(run.shared, 'open'), -1) > 0 then return end
  end
  trigger.open = trigger.open - 1
  if trigger.waits == 1 then
    redis.call('SPUBLISH', keys.ended, trigger.id .. ':' .. digits(run.shared > 0 and run.shared or run.position))
  end
end

-- Puts a run in another state. `due_ms` is for 'running' and 'retrying'.
function transition(trigger, run, state, due_ms)
  local old_state = run.state
  if state == 'queued' or old_state == 'running' and trigger.max_concurrent > 0 then join_turns(trigger) end
  if IS_UNFINISHED[old_state] and not IS_UNFINISHED[state] then
    close_run(trigger, run, state == 'failed' or state == 'cancelled')
  end
  -- A failed run's callbacks go on waiting, since it can be retried.
  if IS_RETAINED[state] and run.has_callbacks then
    for _, callback in ipairs(callbacks_of(run)) do
      if callback.state == 'waiting' then close_callback(trigger, callback, 'cancelled') end
    end
  end
  if IS_RETAINED[state] and not trigger.sweep_is_set then
    sweep_by(trigger, now_ms)
    trigger.sweep_is_set = true
  end

  local writes = gather_for(run)
  leave_index(writes, trigger, run, due_ms)
  run.state, run.changed_ms, run.due_ms = state, now_ms, due_ms or 0
  local member, ended = index_members(run)
  push(writes.index, '0', member)
  if ended then push(writes.index, '0', ended) end
  gather_progress(writes, trigger, run)
  flush_if_tied(run)
  if not run.indexed then trigger.bytes = trigger.bytes + PROGRESS_BYTES end
  if not run.indexed or shown_state(old_state) ~= shown_state(state) then
    report(run.position, run.tag, shown_state(state), run.attempt)
  end
  run.indexed = true
end

-- Queues a run that does not hold its order key: behind any that does, unless that came later and has yet to start.
local function enqueue(trigger, run)
  local first = run.order_key ~= '' and first_with_key(run.order_key, 1)[1]
  local later = first and position_of(first) > run.position and load_progress(position_of(first))
  local overtakes = later and later.state == 'queued' and later.attempt == 0 and not later.resumes
  transition(trigger, run, first and not overtakes and 'blocked' or 'queued')
  if overtakes then transition(trigger, later, 'blocked') end
  if run.order_key ~= '' then redis.call('ZADD', keys.order, 0, order_member(run)) end
end

local function release(trigger, run)
  run.attempt = run.attempt - 1
  transition(trigger, run, 'queued')
end
