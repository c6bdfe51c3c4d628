-- Spares an endpoint that fails, or asks for fewer requests. A route's `health` is nil while all is well, or has:
--   failing, gone  the positions of the runs whose attempts were the last to fail so, one after another
--   mode           nil, 'down', 'busy' or 'recovering'; and with one, the rest
--   since_ms       when the trouble began, and `tried_ms` when it last showed
--   next_ms        when the next attempt may start
--   window         how many may be under way
--   last_tried     the position of a run that was tried alone and failed, so that another has the next turn
--@include routes

local Health = {}
do
  -- Fewer could be events that always fail.
  local RUNS_IN_A_ROW = 5
  -- The wait is a share of how long the trouble has lasted, so that it is over soon after the trouble is.
  local WAIT_SHARE, MIN_WAIT_MS, MAX_WAIT_MS = 0.25, 1000, 60000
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
    health.since_ms, health.last_tried = was_troubled and health.since_ms or now_ms, was_troubled and run.position or nil
    local wait_ms = math.min(math.max(math.floor((now_ms - health.since_ms) * WAIT_SHARE), MIN_WAIT_MS), MAX_WAIT_MS)
    health.mode, health.tried_ms, health.window = mode, now_ms, 1
    health.next_ms = now_ms + (asked_ms and math.max(asked_ms, MIN_ASKED_MS) or wait_ms)
  end

  local function ramp_up(route, health, run)
    if not health.mode or is_outdated(health, run) then return end
    health.mode, health.window, health.next_ms, health.last_tried = 'recovering', health.window + run.count, 0, nil
    local full = route.max_concurrent > 0 and math.min(route.max_concurrent, FULL_WINDOW) or FULL_WINDOW
    if health.window >= full or not route.counts.queued and not route.counts.running then health.mode = nil end
  end

  -- For attempts that the endpoint has answered, however. They have been put in their new state.
  function Health.note_answer(route, run)
    local health = route.health
    if not health then return end
    health.failing, health.gone = {}, {}
    ramp_up(route, health, run)
    route.health = health.mode and health or nil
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

  -- How many attempts may be under way, from when, and the position from which to look for the next run.
  function Health.allowance(route)
    local health = route.health
    if not health or not health.mode then return math.huge, 0, 0 end
    return health.window, health.next_ms, health.last_tried and health.last_tried + 1 or 0
  end

  -- For a change of settings, which may be the cure.
  function Health.try_again(route)
    if route.health then route.health.gone, route.health.next_ms = {}, 0 end
  end
end
