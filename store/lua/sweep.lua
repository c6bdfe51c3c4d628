#!lua flags=allow-oom
-- Removes a bounded number of a trigger's expired delivery ids and of its runs that are past retention,
-- then sets its timer for the next. Arguments: trigger id. Returns 1 if it left some for the next call.
--@include dedupe
--@include transition

local RUNS_PER_STATE, IDS = 250, 1000
-- Waiting a little gathers what expires one by one into batches.
local SLACK_MS = 1000

local trigger = load_trigger()
if not trigger then
  redis.call('ZREM', keys.timers, sweep_timer(ARGV[1]))
  return 0
end

-- Returns when this state next needs a sweep, or nil.
local function sweep_state(state)
  local prefix = 'ended:' .. state
  local excess = count_in_state(prefix) - trigger.keep_count
  for i, member in ipairs(first_members(prefix, RUNS_PER_STATE + 1)) do
    local expiry_ms = tonumber(string.match(member, ':(%d+):')) + trigger.keep_ms
    if i > excess and expiry_ms > now_ms then return expiry_ms end
    if i > RUNS_PER_STATE then return now_ms end
    local run = load_progress(position_of(member))
    if run and run.state == state then remove_run(trigger, run) else redis.call('ZREM', keys.index, member) end
  end
end

local next_ms = forget_expired_ids(trigger, IDS) or math.huge
for _, state in ipairs(RETAINED_STATES) do next_ms = math.min(next_ms, sweep_state(state) or math.huge) end
save_tally(trigger)

if next_ms == math.huge then
  redis.call('ZREM', keys.timers, sweep_timer(trigger.id))
else
  redis.call('ZADD', keys.timers, next_ms > now_ms and next_ms + SLACK_MS or now_ms, sweep_timer(trigger.id))
end
return next_ms <= now_ms and 1 or 0
