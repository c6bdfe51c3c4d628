#!lua flags=allow-oom
-- Leases a route's next runs, in order of arrival, and sends it to the back of the turn order.
-- Arguments: the member of the turn order that led here, route, queue, most runs, term in ms, lease secret.
-- Returns false if the route has left this queue. Else the trigger's namespace and name; its revision, if leasing needs the
-- route's settings, or ''; 1 if it has set a timer that may be due soon; and a row for each span.
--@include grouping
--@include health
--@include rows
--@include throttle

local turn, queue, wanted, term_ms, token = ARGV[1], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]
local route = Trigger.load() and Routes.get(ARGV[2])
if not route or route.turn ~= turn then redis.call('ZREM', keys.rota, turn) end
if not route or route.queue ~= queue or route.is_paused then return false end

local window, healthy_ms = Routes.allowance(route)
local slots = window - (route.counts.running or 0)
local is_keyed = route.throttle and route.throttle.is_keyed
local rows, leased, has_line = {}, 0, {}

-- How many attempts the route as a whole may start now; and if none, when the next may.
local function permits()
  if healthy_ms > now_ms then return 0, healthy_ms end
  if route.throttle and not is_keyed then return Throttle.permits(route, '') end
  return math.huge, now_ms
end

local function show_callbacks(run)
  local shown = {}
  for _, callback in ipairs(Callbacks.of(route, run)) do
    if callback.state ~= 'waiting' and callback.stage == 'awaited' then
      callback.stage = 'seen'
      Callbacks.put(callback)
    end
    if not callback.replaced then shown[#shown + 1] = Callbacks.row(callback) end
  end
  return shown
end

local function start(run)
  run.count = math.min(run.count, wanted - leased)
  if run.just_suspended then run.just_suspended = false else run.attempt = run.attempt + 1 end
  run.token, run.term_ms, run.started_ms = token, term_ms, now_ms
  Runs.transition(route, run, 'running', now_ms + math.min(term_ms, route.attempt_ms))
  rows[#rows + 1], leased = row_of(route, run, false, run.resumes and show_callbacks(run)), leased + run.count
end

local function lease(run)
  run = Grouping.last_of(route, run)
  if run.state == 'queued' then start(run) end
  return leased == wanted or work_left <= 0
end

-- Those that their key does not allow yet step aside, so that other keys go on.
local function lease_by_key(run)
  local key = run.throttle_key or ''
  local allowed = has_line[key] and 0 or math.min(Throttle.permits_at(route, key, run.position), run.count)
  local rest = allowed < run.count and Spans.slice(run, allowed, run.count - allowed)
  if allowed > 0 then run = Grouping.last_of(route, run) end
  if allowed > 0 and run.state == 'queued' and (run.throttle_key or '') == key then
    run.count = allowed
    start(run)
    Throttle.spend(route, key, run.count)
  end
  if rest and leased < wanted then
    local count = rest.count
    has_line[key] = true
    Throttle.park(route, key, rest)
    if rest.count < count then return true end
  end
  return leased == wanted or work_left <= 0
end

wanted = math.min(wanted, slots, (permits()))
if wanted > 0 then
  Blocks.each(route, 'queued', Health.next_in_turn(route), END_OF_TIME, false, is_keyed and lease_by_key or lease)
end
if leased > 0 and route.throttle and not is_keyed then Throttle.spend(route, '', leased) end

-- At its concurrency limit it leaves the turn order, and the end of a lease brings it back.
local has_more, _, next_ms = leased < slots and route.counts.queued, permits()
local is_held = route.counts.queued and next_ms > now_ms
if is_held then Turns.hold(route, next_ms) elseif has_more then Turns.go_to_back(route) else Turns.leave(route) end
if not route.is_changed then return false end
Trigger.save()
return { trigger.namespace, trigger.name, route.needs_rules and trigger.revision or '', (is_held or is_keyed) and 1 or 0, rows }
