local function sweep_timer(trigger_id)
  return trigger_id .. ':sweep'
end

-- Has sweep.lua visit the trigger at this time, or sooner.
local function sweep_by(trigger, due_ms)
  redis.call('ZADD', keys.timers, 'LT', due_ms, sweep_timer(trigger.id))
end
