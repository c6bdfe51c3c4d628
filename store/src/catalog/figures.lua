-- What changes about a trigger without a new revision, as maps of numbers.
--@include shelf
--@include symptoms
--@include traffic

-- Of one on a shelf, only the position is known.
local function first_in(route, state)
  local first, shelf = Blocks.first(route, state), Shelves.count(route, state) and Shelves.first(route, state)
  local position = shelf and (state == 'queued' and shelf.queued_from or shelf.first)
  return position and (not first or position < first.position) and { position = position, changed_ms = 0 } or first
end

local function due_since_ms(route, run)
  local was_timed = run.not_before or run.group or route.throttle
  return math.max(run.position / 1000, was_timed and run.changed_ms or 0)
end

-- How long its oldest run that an executor could take has been so.
local function ready_wait_ms(route)
  local window = Routes.allowance(route)
  local first = not route.is_paused and (route.counts.running or 0) < window and first_in(route, 'queued')
  if not first then return 0 end
  return math.max(now_ms - math.max(due_since_ms(route, first), route.held_ms or 0), 0)
end

-- Its runs by state, the age of its oldest queued run, and `ready_wait_ms`; then for how long some run has been due.
local function route_figures(route)
  local figures = { oldest_wait_ms = 0, ready_wait_ms = ready_wait_ms(route), not_due = route.counts.waiting }
  local due_wait_ms = 0
  for state, count in pairs(route.counts) do
    figures[shown_state(state)] = (figures[shown_state(state)] or 0) + count
    local first = IS_QUEUED[state] and first_in(route, state)
    if first then figures.oldest_wait_ms = math.max(figures.oldest_wait_ms, (now_us - first.position) / 1000) end
    if first and state ~= 'waiting' then due_wait_ms = math.max(due_wait_ms, now_ms - due_since_ms(route, first)) end
  end
  return figures, due_wait_ms
end

local function route_row(route, figures)
  local health = route.health
  return {
    route.name, route.queue, route.is_paused and 1 or 0, figures,
    health and health.mode and { health.mode, health.since_ms, health.next_ms > now_ms and health.next_ms or 0 } or false,
  }
end

-- Its bytes, its pause, its traffic and the last use of each credential; then a row for each route; then its symptoms.
local function trigger_figures()
  local figures, routes = traffic_with('accepted', trigger.hour, trigger.accepted_in_hour), {}
  figures.bytes, figures.accepted, figures.hour = trigger.bytes, trigger.accepted, this_hour
  figures.archived_bytes = trigger.archived_bytes
  figures.paused = trigger.is_paused and 1 or 0
  for _, serial in ipairs(trigger.credentials) do figures['used:' .. serial] = tonumber(Writes.read_state('used:' .. serial)) end
  local symptoms = Symptoms.of_requests(select(3, TurnedAway.read()))
  for i, route in ipairs(Routes.all()) do
    local own, due_wait_ms = route_figures(route)
    if route.pace then own.added, own.good, own.bad = Pace.last_minute(route.pace) end
    routes[i] = route_row(route, own)
    Symptoms.add_of_route(symptoms, route, own, due_wait_ms)
  end
  return cmsgpack.pack(figures, routes, symptoms)
end
