-- A route as scripts see it: the named settings that `settings.rs` packs, and its tally.
--   counts    its runs, by state
--   open      how many deliveries have unfinished runs in it
--   spotless  how many unfinished runs have yet to fail. Room is kept for them to do so
--   tail      the block that takes its next runs, or 0
--   turn      its member of the turn order, or '' when it is not in it
--   held_ms   it stays out of that order until then
--   health, answered_ms  see health.lua
--   has_strays  some of its groups have lost their head, and the sweep has yet to deal with their members
--   shelving  see shelf.lua
--   spell     of failed attempts, as in spells.lua; `has_given_up` if a run has failed for good in it. A call adds its `bad` and
--             `good` to it
--   is_suspect  the partition lists it as `troubled`
--   pace      see pace.lua. A call counts its new runs in `added`
--   ranks     see ranks.lua
-- A call keeps what it learns of order keys in `holders` and `takers`.
--@include pace
--@include ranks
--@include shared
--@include spells
--@include states
--@include trigger

local Routes = {}
do
  local NEW_TALLY = cmsgpack.pack({}, 0, 0, 0, '', false)
  -- The partition lists the routes that have runs in these states, so that finding those visits no other trigger.
  local LISTED_AS = {
    queued = 'unfinished', blocked = 'unfinished', waiting = 'unfinished', throttled = 'unfinished',
    running = 'unfinished', retrying = 'retrying', suspended = 'suspended', failed = 'failed', cancelled = 'cancelled',
    filtered = 'filtered', grouped = 'grouped',
  }

  function Routes.open(settings, tally)
    local counts, open, spotless, tail, turn, is_dropped, held_ms, health, has_strays, answered_ms, shelving, spell, is_suspect,
      pace, ranks = cmsgpack.unpack(tally or NEW_TALLY)
    local route = backed_by(settings, {
      counts = counts, open = open, spotless = spotless, tail = tail, turn = turn, is_dropped = is_dropped, held_ms = held_ms,
      health = health, has_strays = has_strays, answered_ms = answered_ms, shelving = shelving, spell = spell,
      is_suspect = is_suspect, pace = pace, ranks = ranks, tally = tally or NEW_TALLY, blocks = {},
    })
    route.counted_queue, trigger.loaded_routes[route.serial] = route.queue, route
    return route
  end

  function Routes.get_even_if_dropped(serial)
    if trigger.loaded_routes[serial] then return trigger.loaded_routes[serial] end
    local settings, tally = unpack(redis.call('HMGET', keys.state, 'route:' .. serial, 'tally:' .. serial))
    return settings and settings ~= '' and Routes.open(settings, tally) or nil
  end

  function Routes.get(serial)
    local route = trigger and Routes.get_even_if_dropped(tonumber(serial))
    return route and not route.is_dropped and route or nil
  end

  function Routes.all()
    local routes = {}
    for i, serial in ipairs(trigger.routes) do routes[i] = Routes.get(serial) end
    return routes
  end

  function Routes.unfinished(route)
    local unfinished = 0
    for state, count in pairs(route.counts) do unfinished = unfinished + (IS_UNFINISHED[state] and count or 0) end
    return unfinished
  end

  -- Its unfinished and failed runs.
  function Routes.kept(route)
    return Routes.unfinished(route) + (route.counts.failed or 0)
  end

  function Routes.is_troubled(health)
    return health ~= nil and (health.mode == 'down' or health.mode == 'busy')
  end

  -- How many attempts may be under way, and from when.
  function Routes.allowance(route)
    local most, health = route.max_concurrent > 0 and route.max_concurrent or math.huge, route.health
    if not health or not health.mode then return most, 0 end
    return math.min(most, health.window), health.next_ms
  end

  -- What keeps it from starting attempts, as `RouteHold` spells it, or ''.
  function Routes.hold(route)
    if route.is_paused then return 'paused' end
    return route.max_concurrent > 0 and (route.counts.running or 0) >= route.max_concurrent and 'max-concurrent' or ''
  end

  -- True of every route that has symptoms, and of few others.
  local function is_suspect(route)
    local counts = route.counts
    if route.is_dropped or not next(counts) then return false end
    if route.is_paused then return Routes.unfinished(route) > 0 end
    return Routes.is_troubled(route.health) or Spells.is_lasting(route.spell) or counts.blocked ~= nil
  end

  local function weigh_attempts(route)
    local spell = Routes.kept(route) > 0 and Spells.add(route.spell, route.bad or 0, route.good or 0) or nil
    if spell and route.has_given_up then spell.has_given_up = true end
    route.spell = spell
  end

  local function listings(counts, is_troubled)
    local listed = {}
    for state in pairs(counts) do
      if LISTED_AS[state] then listed[LISTED_AS[state]] = true end
    end
    listed.troubled = is_troubled or nil
    return listed
  end

  local function list_difference(route, these, those, score)
    for name in pairs(these) do
      if not those[name] then
        Writes.member(keys.holding, string.format('%s %s %s %d', name, trigger.namespace, trigger.id, route.serial), score)
      end
    end
  end

  local function save(route)
    local _, old_counts, _, old_spotless, _, _, was_dropped = cmsgpack.unpack_limit(route.tally, 6)
    old_counts = was_dropped and {} or old_counts
    local counts = route.is_dropped and {} or route.counts
    Tally.add_runs(route.counted_queue, old_counts, -1)
    Tally.add_runs(route.queue, counts, 1)
    Tally.add_usage(' spotless', route.spotless - old_spotless)
    if route.added or route.good or route.bad then
      route.pace = Pace.add(route.pace, route.added or 0, route.good or 0, route.bad or 0)
    end
    if route.spell or route.bad then weigh_attempts(route) end
    route.added, route.good, route.bad = nil, nil, nil
    local before = listings(old_counts, route.is_suspect)
    route.is_suspect = is_suspect(route)
    local after = listings(counts, route.is_suspect)
    list_difference(route, after, before, '0')
    list_difference(route, before, after)
    Ranks.save(route, next(old_counts) ~= nil, (Routes.allowance(route)))
    if route.is_dropped and not next(route.counts) and not route.has_strays then
      Writes.state('route:' .. route.serial)
      Writes.state('tally:' .. route.serial)
    else
      Writes.state('tally:' .. route.serial, cmsgpack.pack(route.counts, route.open, route.spotless, route.tail, route.turn,
        route.is_dropped, route.held_ms, route.health, route.has_strays, route.answered_ms, route.shelving, route.spell,
        route.is_suspect, route.pace, route.ranks))
    end
  end

  Writes.before_commit(function()
    for _, route in pairs(trigger.loaded_routes) do
      if route.is_changed then save(route) end
    end
  end)
end
