#!lua flags=allow-oom
-- Leases a route's next runs, in order of arrival, and sends it to the back of the turn order.
-- Arguments: the member of the turn order that led here, route, queue, most runs, term in ms, lease secret, 1 if the archive
--   is away.
-- Returns false if the route has left this queue. Else the trigger's namespace and name; its revision, if leasing needs the
-- route's settings, or ''; 1 if it has set a timer that may be due soon; 1 if it has asked for shelves; a row for each span;
-- and if it has leased one run and left none, that run's frame if it is small, or else ''.
--@include grouping
--@include health
--@include rows
--@include shelf
--@include throttle

local AWAY_MS = 250
local MAX_FRAME_BYTES = 16384

local turn, queue, wanted, term_ms, token = ARGV[1], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]
local route = Trigger.load() and Routes.get(ARGV[2])
if not route or route.turn ~= turn then redis.call('ZREM', keys.rota, turn) end
if not route or route.queue ~= queue or route.is_paused then return false end

local window, healthy_ms = Routes.allowance(route)
local slots = window - (route.counts.running or 0)
local is_keyed = route.throttle and route.throttle.is_keyed
local rows, leased, reached, has_line, last = {}, 0, 0, {}, nil
local floor, ceiling = Shelves.leasable(route, ARGV[7] == '1')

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
  run.token, run.term_ms, run.started_ms, reached, last = token, term_ms, now_ms, run.position, run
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
  Blocks.each(route, 'queued', Health.next_in_turn(route, floor, ceiling), ceiling, false, is_keyed and lease_by_key or lease)
end
if leased > 0 and route.throttle and not is_keyed then Throttle.spend(route, '', leased) end

local has_queued = route.counts.queued
local is_in_reach = has_queued and (floor == 0 and not route.shelving or Blocks.first(route, 'queued', floor, ceiling))
local wants_shelves = floor == 0 and ceiling < END_OF_TIME and Shelves.read_ahead(route, is_in_reach and reached or END_OF_TIME)

-- At its concurrency limit it leaves the turn order, and the end of a lease brings it back. So does a shelf.
local has_more, _, next_ms = leased < slots and is_in_reach, permits()
if has_queued and not is_in_reach and floor > 0 then next_ms = math.max(next_ms, now_ms + AWAY_MS) end
local is_held = has_queued and next_ms > now_ms
if is_held then Turns.hold(route, next_ms) elseif has_more then Turns.go_to_back(route) else Turns.leave(route) end
if not route.is_changed then return false end
Trigger.save()

-- That spares the dispatcher a round trip, at a time when nothing else would share it.
local frame_id = leased == 1 and not has_queued and string.sub(last.source, -8)
local is_small = frame_id and redis.call('HSTRLEN', keys.frames, frame_id) <= MAX_FRAME_BYTES
return {
  trigger.namespace, trigger.name, route.needs_rules and trigger.revision or '', (is_held or is_keyed) and 1 or 0,
  wants_shelves and 1 or 0, rows, is_small and redis.call('HGET', keys.frames, frame_id) or '',
}
