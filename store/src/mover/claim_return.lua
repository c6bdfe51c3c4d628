#!lua flags=allow-oom
-- Takes on a timer of `returns` that is due. Arguments: that timer, 1 if memory is tight.
-- Returns a row for each shelf that is to come back for it.
--@include shelf

-- About a second of leases, so that reading the next batch holds up none.
local RUNS_AHEAD, SHELVES_AHEAD = 16384, 8
local MAX_STUCK_RUNS = 4096
local CLAIM_MS, PATIENCE_MS = 3000, 1000

local timer, rows = ARGV[1], {}
if tonumber(redis.call('ZSCORE', keys.returns, timer) or math.huge) > now_ms then return rows end
local serial, first = string.match(timer, ':(%d+):(%w+)$')
local route = Trigger.load() and Routes.get_even_if_dropped(tonumber(serial))
local is_tight, runs, has_work = ARGV[2] == '1', 0, false

local function add(shelf)
  rows[#rows + 1], runs = Shelves.row(route, shelf), runs + (shelf.counts.queued or 0)
  has_work = has_work or shelf.queued_from or shelf.due_ms
  return is_tight or runs >= RUNS_AHEAD or #rows == SHELVES_AHEAD
end

local function in_redis(states)
  local count = 0
  for _, state in ipairs(states) do count = count + (route.counts[state] or 0) - (Shelves.count(route, state) or 0) end
  return count
end

-- Runs that have come back and could not go on would otherwise fill Redis, and have senders refused. But those that wait
-- for a key with nothing under way are waiting for a run beyond the next shelf.
local function is_stuck()
  local timed = in_redis({ 'waiting', 'throttled', 'retrying' })
  return timed + in_redis({ 'blocked' }) > MAX_STUCK_RUNS and not route.is_dropped
    and (timed + in_redis({ 'running', 'suspended' }) > 0 or Blocks.first(route, 'queued', Shelves.leasable(route)))
end

if route and first == 'ahead' then
  Shelves.each(route, 'ready', 0, END_OF_TIME, false, add)
elseif route and Shelves.get(route, tonumber(first)) then
  add(Shelves.get(route, tonumber(first)))
end
if not rows[1] then
  redis.call('ZREM', keys.returns, timer)
  return rows
end
local waits = has_work and is_tight and is_stuck()
redis.call('ZADD', keys.returns, now_ms + (waits and PATIENCE_MS or CLAIM_MS), timer)
return waits and {} or rows
