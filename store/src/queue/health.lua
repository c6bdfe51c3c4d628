-- Spares an endpoint that fails, or asks for fewer requests. A route's `health` is nil while all is well, or has:
--   failing, gone  the positions of the runs whose attempts were the last to fail so, one after another
--   mode           nil, 'down', 'busy' or 'recovering'; and with one, the rest
--   since_ms       when the trouble began, and `tried_ms` when it last showed
--   next_ms        when the next attempt may start
--   window         how many may be under way
--   last_tried     the position of the last run that was tried in its turn and failed, so that another has the next
--   tries_newest   every other try goes to the newest run, since a stretch of older ones may all be bad
-- Its `answered_ms` is when the latest attempt began that the endpoint has answered. A run that fails both before and after
-- that `fails_alone`: the fault is its own, and from then on says nothing of the endpoint.
--@include failure

local Health = {}
do
  -- Fewer could be events that always fail.
  local RUNS_IN_A_ROW = 5
  -- The wait is a share of how long the trouble has lasted, so that it is over soon after the trouble is.
  local WAIT_SHARE, MIN_WAIT_MS, MAX_WAIT_MS = 0.25, 1000, 15000
  local MIN_ASKED_MS = 100
  local FULL_WINDOW = 256

  local function is_enough(positions, run)
    for _, position in ipairs(positions) do
      if position == run.position then return #positions >= RUNS_IN_A_ROW end
    end
    if #positions < RUNS_IN_A_ROW then positions[#positions + 1] = run.position end
    return #positions >= RUNS_IN_A_ROW
  end

  -- An attempt that was under way when the trouble showed says nothing new.
  local function is_outdated(health, run)
    return health.mode and run.started_ms <= health.tried_ms
  end

  local function hold_back(health, run, mode, asked_ms)
    local was_troubled = Routes.is_troubled(health)
    if was_troubled and is_outdated(health, run) then
      health.next_ms = math.max(health.next_ms, now_ms + (asked_ms or 0))
      return
    end
    if not was_troubled then
      health.since_ms = now_ms
    elseif health.tries_newest then
      health.tries_newest = nil
    else
      health.last_tried, health.tries_newest = run.position, true
    end
    local wait_ms = math.min(math.max(math.floor((now_ms - health.since_ms) * WAIT_SHARE), MIN_WAIT_MS), MAX_WAIT_MS)
    health.mode, health.tried_ms, health.window = mode, now_ms, 1
    health.next_ms = now_ms + (asked_ms and math.max(asked_ms, MIN_ASKED_MS) or wait_ms)
  end

  -- Nothing is left to ramp up for.
  function Health.end_recovery_if_idle(route)
    local health = route.health
    if health and health.mode == 'recovering' and not route.counts.queued and not route.counts.running then health.mode = nil end
  end

  local function ramp_up(route, health, run)
    if not health.mode or is_outdated(health, run) then return end
    health.mode, health.window, health.next_ms = 'recovering', health.window + run.count, 0
    health.last_tried, health.tries_newest = nil, nil
    local full = route.max_concurrent > 0 and math.min(route.max_concurrent, FULL_WINDOW) or FULL_WINDOW
    if health.window >= full then health.mode = nil end
    Health.end_recovery_if_idle(route)
  end

  -- For attempts that the endpoint has answered, however. They have been put in their new state.
  function Health.note_answer(route, run)
    local health = route.health
    route.answered_ms = math.max(route.answered_ms or 0, run.started_ms)
    if not health then return end
    health.failing, health.gone = {}, {}
    ramp_up(route, health, run)
    route.health = health.mode and health or nil
  end

  -- For a failure that has yet to be noted.
  function Health.fails_alone(route, run)
    if Routes.is_troubled(route.health) then return false end
    run.fails_alone = run.fails_alone or (Failures.last_ms(run) or math.huge) < (route.answered_ms or 0)
    return run.fails_alone
  end

  -- `trouble` is 'down', 'busy' or 'gone', and `asked_ms` a Retry-After. Returns true if the endpoint is gone for good.
  function Health.note_trouble(route, run, trouble, asked_ms)
    local health = route.health or { failing = {}, gone = {} }
    route.health = health
    if trouble ~= 'down' then health.failing = {} end
    if trouble ~= 'gone' then health.gone = {} end
    if trouble == 'gone' then
      ramp_up(route, health, run)
      return is_enough(health.gone, run)
    elseif trouble == 'busy' then
      hold_back(health, run, 'busy', asked_ms)
    elseif is_enough(health.failing, run) or Routes.is_troubled(health) then
      hold_back(health, run, 'down')
    end
  end

  -- The position from which a lease is to look for runs, among those that it can reach.
  function Health.next_in_turn(route, floor, ceiling)
    local health, position = route.health, floor
    if not health or not health.last_tried then return floor end
    local from = math.max(health.tries_newest and 0 or health.last_tried + 1, floor)
    Blocks.each(route, 'queued', from, ceiling, health.tries_newest, function(run)
      position = run.position + (health.tries_newest and run.count - 1 or 0)
      return true
    end)
    return position
  end

  -- For a change of settings, which may be the cure.
  function Health.try_again(route)
    if route.health then route.health.gone, route.health.next_ms = {}, 0 end
  end
end
