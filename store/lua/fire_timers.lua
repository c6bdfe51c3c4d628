#!lua flags=allow-oom
-- Ends the leases and backoffs of one trigger that are due.
-- Arguments: trigger id, for how many ms the caller has been in touch with Redis, 1 if memory is short, then positions.
--@include failure

local trigger_id, in_touch_ms, memory_is_short = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'
local trigger = load_trigger()

local function fire(position)
  local run = trigger and load_progress(position)
  if not run or run.due_ms == 0 then
    redis.call('ZREM', keys.timers, run_timer(trigger_id, position))
  elseif run.due_ms > now_ms then
    set_due(trigger, run, run.due_ms)
  elseif run.state == 'retrying' then
    transition(trigger, run, 'queued')
  elseif in_touch_ms < math.min(run.term_ms, now_ms - run.started_ms) then
    -- Nobody could extend or settle during the outage, so the lease gets a whole term after it.
    set_due(trigger, run, now_ms + run.term_ms - in_touch_ms)
  else
    expire_lease(trigger, run, memory_is_short)
  end
end

for i = 4, #ARGV do fire(tonumber(ARGV[i])) end
if trigger then save_tally(trigger) end
return 0
