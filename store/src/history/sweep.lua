#!lua flags=allow-oom
-- Removes a bounded number of a trigger's runs that are past retention or whose route is gone, and of its expired
-- delivery ids and signatures. Then it sets its timer for the next.
-- Arguments: trigger id, 1 to purge: to remove all finished runs and most activity, because memory is short.
-- Returns 1 if it left some for the next call.
--@include forgetting
--@include refusals
--@include removal
--@include signatures

local BLOCKS_AT_ONCE, SIGNATURES_AT_ONCE = 16, 500
local ACTIVITY_AFTER_PURGE = 10
-- Waiting a little gathers what expires one by one into batches.
local SLACK_MS = 1000
-- For an ingress that holds a reply to read how the run ended.
local REPLY_MS = 5000

local id, purges = ARGV[1], ARGV[2] == '1'
if not Trigger.load() then
  redis.call('ZREM', keys.due, Trigger.sweep_timer(id))
  redis.call('ZREM', keys.purgeables, id)
  return 0
end

-- Removes runs in the order in which they ended. Returns when this state next needs a sweep, or nil.
local function sweep_state(route, state)
  local excess, least_ms = route.counts[state] - (purges and 0 or route.keep_count), trigger.waits and REPLY_MS or 0
  local function due_ms(ended_ms) return ended_ms + math.max(excess > 0 and 0 or route.keep_ms, least_ms) end
  local blocks, horizon_ms = Blocks.by_end(route, state, BLOCKS_AT_ONCE), math.huge
  if #blocks == BLOCKS_AT_ONCE then horizon_ms = table.remove(blocks).since end

  while blocks[1] do
    local first, limit_ms = blocks[1], math.min(blocks[2] and blocks[2].since or math.huge, horizon_ms)
    if first.since > horizon_ms then break end
    if due_ms(first.since) > now_ms or work_left <= 0 then return due_ms(first.since) end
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
  return horizon_ms < math.huge and due_ms(horizon_ms) or nil
end

local function empty_dropped_routes()
  while trigger.dropped[1] and work_left > 0 do
    local route = Routes.get_even_if_dropped(trigger.dropped[1])
    if route then
      route.is_changed = true
      Blocks.each(route, nil, 0, END_OF_TIME, false, function(run)
        remove_runs(route, run)
        return work_left <= 0
      end)
    end
    if route and (route.has_strays and Ungrouping.clear_strays(route, remove_runs) or next(route.counts)) then break end
    table.remove(trigger.dropped, 1)
  end
  return trigger.dropped[1] and now_ms
end

local next_ms, keeps_runs = math.huge, false
local function sweep_again(due_ms) next_ms = math.min(next_ms, due_ms or math.huge) end

for _, route in ipairs(Routes.all()) do
  for state in pairs(IS_RETAINED) do
    sweep_again(route.counts[state] and sweep_state(route, state))
    keeps_runs = keeps_runs or route.counts[state] ~= nil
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
if keeps_runs or purges then Writes.member(keys.purgeables, id, keeps_runs and digits(math.max(trigger.bytes, 1))) end
trigger.sweep_ms = nil
Writes.member(keys.due, Trigger.sweep_timer(id), next_ms < math.huge and (next_ms > now_ms and next_ms + SLACK_MS or now_ms))
Trigger.save()
return next_ms <= now_ms and 1 or 0
