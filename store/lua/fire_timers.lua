#!lua flags=allow-oom
-- Ends the leases, backoffs and callbacks of one trigger that are due.
-- Arguments: trigger id, for how many ms the caller has been in touch with Redis, 1 if memory is short,
--   then for each timer a position or `callback:key`.
--@include failure
--@include outcome

-- After an outage, senders get this long to repeat a call that met a 503.
local CALLBACK_GRACE_MS = 30000

local trigger_id, in_touch_ms, memory_is_short = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'
local trigger = load_trigger()

local function fire(field)
  local run = trigger and load_progress(field)
  if not run or run.due_ms == 0 then
    redis.call('ZREM', keys.timers, run_timer(trigger_id, field))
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

local function fire_callback(key)
  local timer, callback = callback_timer(trigger_id, key), trigger and load_callback(key)
  if not callback then return redis.call('ZREM', keys.timers, timer) end
  if tonumber(redis.call('ZSCORE', keys.timers, timer) or math.huge) > now_ms then return end
  if callback.state ~= 'waiting' then return remove_callback(trigger, callback) end
  local grace_ms = math.min(CALLBACK_GRACE_MS, callback.deadline_ms - callback.created_ms)
  if in_touch_ms < grace_ms then
    redis.call('ZADD', keys.timers, now_ms + grace_ms - in_touch_ms, timer)
  else
    end_callback(trigger, callback, 'timed-out')
  end
end

for i = 4, #ARGV do
  local key = string.match(ARGV[i], '^callback:(.*)')
  if key then fire_callback(key) else fire(ARGV[i]) end
end
if trigger then save_runs(trigger) end
return 0
