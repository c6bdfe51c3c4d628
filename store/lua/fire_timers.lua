#!lua flags=allow-oom
-- Ends the leases and backoffs of one trigger that are due.
-- Arguments: trigger id, for how many ms the caller has been in touch with Redis, then positions.
--@include transition

local trigger_id, in_touch_ms = ARGV[1], tonumber(ARGV[2])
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
    local timed_out = run.due_ms >= run.started_ms + trigger.attempt_ms
    run.token = ''
    fail_attempt(trigger, run, timed_out and 'the attempt ran longer than attemptTimeout'
      or 'the lease expired: the executor neither extended nor settled it')
  end
end

for i = 3, #ARGV do fire(tonumber(ARGV[i])) end
if trigger then save_tally(trigger) end
return 0
