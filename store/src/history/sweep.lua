#!lua flags=allow-oom
-- Removes a bounded number of a trigger's runs that are past retention or whose route is gone, and of its expired
-- delivery ids and signatures. Then it sets its timer for the next.
-- Arguments: trigger id, 1 if there is an archive, and '' or what to do for lack of room:
--   'purge'      remove the finished runs that are in Redis, and most activity
--   'leftovers'  the same, but only those that the mover has had time to take
--   'thin'       remove the oldest few of its finished runs, wherever they are
-- Returns 1 if it left some for the next call.
--@include forgetting
--@include refusals
--@include removal
--@include shelf
--@include signatures

local BLOCKS_AT_ONCE, SIGNATURES_AT_ONCE = 16, 500
local ACTIVITY_AFTER_PURGE = 10
-- Waiting a little gathers what expires one by one into batches.
local SLACK_MS = 1000
-- For an ingress that holds a reply to read how the run ended.
local REPLY_MS = 5000
local MOVING_MS = 60000
local THINNED_SHARE = 0.05

local id, has_archive, remedy = ARGV[1], ARGV[2] == '1', ARGV[3]
local purges = remedy == 'purge' or remedy == 'leftovers'
if not Trigger.load() then
  redis.call('ZREM', keys.due, Trigger.sweep_timer(id))
  redis.call('ZREM', keys.purgeables, id)
  return 0
end

-- How many more it has than it may keep, and for how long even those stay.
local function excess_of(route, state)
  local count, least_ms = route.counts[state], trigger.waits and REPLY_MS or 0
  local excess = count - (has_archive and route.has_default_count and math.huge or route.keep_count)
  if remedy == 'thin' then return math.max(excess, math.ceil(count * THINNED_SHARE)), least_ms end
  local has_just_returned = route.shelving and route.shelving.returned_ms > now_ms - MOVING_MS
  if not purges or remedy == 'leftovers' and has_just_returned then return excess, least_ms end
  return count - (Shelves.count(route, state) or 0), remedy == 'leftovers' and MOVING_MS or least_ms
end

-- Removes runs in the order in which they ended. Returns when this state next needs a sweep.
local function sweep_state(route, state)
  local excess, least_ms = excess_of(route, state)
  local function due_ms(ended_ms)
    return ended_ms + math.max(excess > 0 and math.min(least_ms, route.keep_ms) or route.keep_ms, trigger.waits and REPLY_MS or 0)
  end
  local blocks, horizon_ms = Blocks.by_end(route, state, BLOCKS_AT_ONCE), math.huge
  if #blocks == BLOCKS_AT_ONCE then horizon_ms = table.remove(blocks).since end
  local shelf = not purges and Shelves.first_ended(route, state)
  local shelf_ms = shelf and shelf.since[state] or math.huge
  -- Where a count decides, the runs on a shelf have their turn before those that ended later.
  local barrier_ms = excess > 0 and shelf_ms or math.huge
  horizon_ms = math.min(horizon_ms, barrier_ms)

  -- A shelf that comes back asks for the next sweep itself.
  local function or_for_shelf(next_ms)
    if due_ms(shelf_ms) > now_ms then return math.min(next_ms, due_ms(shelf_ms)) end
    if next_ms > now_ms then Shelves.call_back(route, shelf) end
    return math.min(next_ms, now_ms + MOVING_MS)
  end

  while blocks[1] do
    local first, limit_ms = blocks[1], math.min(blocks[2] and blocks[2].since or math.huge, horizon_ms)
    if first.since > horizon_ms then break end
    if due_ms(first.since) > now_ms or work_left <= 0 then return or_for_shelf(due_ms(first.since)) end
    local listed_ms, count = first.since, route.counts[state]
    first.since = Blocks.take_earliest(route, first.from, state, function(run)
      if run.changed_ms > limit_ms or due_ms(run.changed_ms) > now_ms or work_left <= 0 then return false end
      local whole = run.count
      if run.changed_ms + route.keep_ms > now_ms then run.count = math.min(whole, excess) end
      remove_runs(route, run)
      excess = excess - run.count
      return run.count == whole
    end)
    -- A torn write can leave a member that says more than its block does.
    if first.since ~= listed_ms and route.counts[state] == count then Writes.member(keys.index, first.member) end
    if not first.since then table.remove(blocks, 1) end
    table.sort(blocks, function(a, b) return a.since < b.since or a.since == b.since and a.from < b.from end)
    work_left = work_left - 5
  end
  return or_for_shelf(horizon_ms < barrier_ms and due_ms(horizon_ms) or math.huge)
end

-- Returns when it has more to do, or nil.
local function empty_route(route)
  route.is_changed = true
  Blocks.each(route, nil, 0, END_OF_TIME, false, function(run)
    remove_runs(route, run)
    return work_left <= 0
  end)
  if route.has_strays and Ungrouping.clear_strays(route, remove_runs) then return now_ms end
  local is_shelved = false
  Shelves.each(route, 'all', 0, END_OF_TIME, false, function(shelf)
    is_shelved = true
    Shelves.call_back(route, shelf)
    return not shelf.is_damaged
  end)
  return next(route.counts) and (is_shelved and work_left > 0 and now_ms + MOVING_MS or now_ms)
end

local function empty_dropped_routes()
  local left, next_ms = {}, math.huge
  for _, serial in ipairs(trigger.dropped) do
    local route = work_left > 0 and Routes.get_even_if_dropped(serial)
    local due_ms = route == false and now_ms or route and empty_route(route)
    if due_ms then left[#left + 1], next_ms = serial, math.min(next_ms, due_ms) end
  end
  trigger.dropped = left
  return next_ms
end

local next_ms, keeps_runs = math.huge, false
local function sweep_again(due_ms) next_ms = math.min(next_ms, due_ms or math.huge) end

for _, route in ipairs(Routes.all()) do
  for state in pairs(IS_RETAINED) do
    sweep_again(route.counts[state] and sweep_state(route, state))
    keeps_runs = keeps_runs or route.counts[state] ~= Shelves.count(route, state)
  end
end
-- The members of groups that have lost their head get a share of their own, or removing heads would leave no time for them.
work_left = math.max(work_left, 500)
for _, route in ipairs(Routes.all()) do
  sweep_again(route.has_strays and (work_left <= 0 or Ungrouping.clear_strays(route, remove_runs)) and now_ms or nil)
end
sweep_again(empty_dropped_routes())
-- So do ids, or a steady flow of runs would keep them for ever.
work_left = math.max(work_left, 200)
sweep_again(Forgetting.expire_ids())
sweep_again(Signatures.forget_lapsed(SIGNATURES_AT_ONCE))
sweep_again(Refusals.trim())

if purges then redis.call('LTRIM', keys.activity, 0, ACTIVITY_AFTER_PURGE - 1) end
trigger.is_purgeable = keeps_runs
if purges and not keeps_runs then Writes.member(keys.purgeables, id) end
-- A purge has not looked at shelves.
if purges and trigger.archived_to then sweep_again(now_ms + SLACK_MS) end
trigger.sweep_ms = nil
Writes.member(keys.due, Trigger.sweep_timer(id), next_ms < math.huge and (next_ms > now_ms and next_ms + SLACK_MS or now_ms))
Trigger.save()
return next_ms <= now_ms and 1 or 0
