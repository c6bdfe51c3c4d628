-- Adds runs, and changes their state.
--@include blocks
--@include callback
--@include deliveries
--@include group
--@include prefix
--@include texts
--@include turns

local Runs = {}
do
  local MAX_LOOKED_THROUGH = 64
  -- What the end of an attempt is to its route's spell.
  local OUTCOMES = { succeeded = 'good', suspended = 'good', retrying = 'bad', failed = 'bad' }

  -- The order set holds `key position` for each unfinished run with a key. Of one key's runs, all but one are blocked.
  local function order_member(run)
    return string.format('%s %d', run.order_key, run.position)
  end

  -- The run that a blocked one waits for, or nil. It writes nothing. The holder is the oldest, unless older runs were retried.
  function Runs.holder_for(route, run)
    route.holders = route.holders or {}
    local holder = route.holders[run.order_key]
    for _, member in ipairs(holder == nil and first_under(keys.order, run.order_key, MAX_LOOKED_THROUGH) or {}) do
      local other = Blocks.get(route, tonumber(string.sub(member, -16)))
      if other and IS_UNFINISHED[other.state] and other.state ~= 'blocked' then
        holder = other
        break
      end
    end
    route.holders[run.order_key] = holder or false
    return holder or nil
  end

  -- The position of the oldest other unfinished run with its key, or nil.
  function Runs.next_with_key(run)
    local first, second = unpack(first_under(keys.order, run.order_key, 2))
    local member = first == order_member(run) and second or first ~= order_member(run) and first
    return member and tonumber(string.sub(member, -16)) or nil
  end

  local function rival_of(route, run)
    while true do
      local position = Runs.next_with_key(run)
      if not position then return nil end
      local rival = Blocks.get(route, position)
      if rival and IS_UNFINISHED[rival.state] then return rival end
      redis.call('ZREM', keys.order, order_member({ order_key = run.order_key, position = position }))
    end
  end

  -- The state and due time of a run that waits for no other.
  local function readiness(route, run)
    local ready_ms = run.group and Groups.get(route, run.group).ready_ms or run.not_before or 0
    if ready_ms > now_ms then return 'waiting', ready_ms end
    return 'queued', 0
  end

  -- For such a run, whose wait may have changed.
  function Runs.make_ready(route, run)
    Runs.transition(route, run, readiness(route, run))
  end

  -- It is behind any run that has its key, unless that came later and has yet to start. Then that one is blocked instead.
  local function is_kept_out(route, run)
    local rival = rival_of(route, run)
    local overtakes = rival and rival.position > run.position and IS_QUEUED[rival.state] and rival.state ~= 'blocked'
      and rival.attempt == 0 and not rival.resumes
    if overtakes then Runs.transition(route, rival, 'blocked') end
    return rival and not overtakes
  end

  -- Returns its state and due time.
  function Runs.take_key(route, run)
    if run.order_key == '' then return readiness(route, run) end
    -- Where this call has just given an older run the key, there is no need to look.
    route.takers = route.takers or {}
    local is_behind = (route.takers[run.order_key] or run.position) < run.position or is_kept_out(route, run)
    trigger.bytes = trigger.bytes + MEMBER_BYTES * redis.call('ZADD', keys.order, 0, order_member(run))
    route.takers[run.order_key] = run.position
    if is_behind then return 'blocked', 0 end
    return readiness(route, run)
  end

  function Runs.give_up_key(route, run, old_state)
    if run.order_key == '' or not IS_UNFINISHED[old_state] then return end
    route.takers = nil
    local successor = old_state ~= 'blocked' and rival_of(route, run)
    if successor and successor.state == 'blocked' then Runs.make_ready(route, successor) end
    trigger.bytes = trigger.bytes - MEMBER_BYTES * redis.call('ZREM', keys.order, order_member(run))
  end

  local function follow_change(route, run, old_state)
    local state = run.state
    if state == 'queued' or old_state == 'running' and (route.max_concurrent > 0 or route.health) then Turns.join(route) end
    if IS_RETAINED[state] then
      Trigger.sweep_by(route.counts[state] > route.keep_count and now_ms or now_ms + route.keep_ms)
      trigger.is_purgeable = true
    end
    local outcome = (old_state == 'running' or not old_state and state == 'failed') and OUTCOMES[state]
    if outcome then route[outcome] = (route[outcome] or 0) + run.count end
    if outcome and state == 'failed' then route.has_given_up = true end
    Deliveries.count(route, run, old_state, state)
    if shown_state(old_state) ~= shown_state(state) then Tally.report(route, run, shown_state(state)) end
    work_left = work_left - 1
  end

  -- Starts a span of new runs. `place` is `Blocks.append` or `Blocks.insert`.
  function Runs.add(route, run, state, place)
    run.style = Texts.use(route.style, run.count)
    if state == 'queued' then run.state, run.due_ms = Runs.take_key(route, run) else run.state, run.changed_ms = state, now_ms end
    place(route, run)
    if state ~= 'filtered' then route.added = (route.added or 0) + run.count end
    follow_change(route, run, nil)
  end

  -- `due_ms` is for 'running', 'retrying' and 'waiting'.
  function Runs.transition(route, run, state, due_ms)
    local old_state = run.state
    if run.group and IS_QUEUED[old_state] and not IS_QUEUED[state] and state ~= 'grouped' then Groups.seal(route, run) end
    run.state, run.changed_ms, run.due_ms = state, now_ms, due_ms or 0
    Blocks.put(route, run)
    follow_change(route, run, old_state)
    if not IS_UNFINISHED[state] then Runs.give_up_key(route, run, old_state) end
    -- A failed run's callbacks go on waiting, since it can be retried.
    if IS_RETAINED[state] and run.has_callbacks then
      for _, callback in ipairs(Callbacks.of(route, run)) do
        if callback.state == 'waiting' then Callbacks.close(callback, 'cancelled') end
      end
    end
  end

  -- For a run that does not hold its order key.
  function Runs.enqueue(route, run)
    Runs.transition(route, run, Runs.take_key(route, run))
  end

  function Runs.release(route, run)
    run.attempt = run.attempt - 1
    Runs.transition(route, run, 'queued')
  end

  -- Moves the end of a lease.
  function Runs.set_due(route, run, due_ms)
    run.due_ms, work_left = due_ms, work_left - 1
    Blocks.put(route, run)
  end

  -- The run that a run id names. The tag tells it from a lost write that had the same position.
  function Runs.find(serial, position, tag)
    local route = Routes.get(serial)
    local run = route and Blocks.get(route, tonumber(position))
    if run and string.sub(run.source, 1, #tag) == tag then return route, run end
  end
end
