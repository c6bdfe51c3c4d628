-- The turn order: triggers that may have work, sorted by queue, namespace and time of joining.
-- A trigger joins before it gains work, and leaves only when a lease finds none, so it is never forgotten.
--@include clock

local function go_to_back(trigger)
  local previous = trigger.turn
  trigger.turn = table.concat({ trigger.queue, trigger.namespace, digits(now_us), trigger.id }, ' ')
  redis.call('ZADD', keys.turns, 0, trigger.turn)
  redis.call('HSET', keys.trigger, 'turn', trigger.turn)
  if previous ~= '' and previous ~= trigger.turn then redis.call('ZREM', keys.turns, previous) end
end

local function join_turns(trigger)
  if trigger.turn ~= '' or trigger.paused == 1 then return end
  go_to_back(trigger)
  redis.call('SPUBLISH', keys.wake, trigger.queue)
end

local function leave_turns(trigger)
  if trigger.turn == '' then return end
  redis.call('HSET', keys.trigger, 'turn', '')
  redis.call('ZREM', keys.turns, trigger.turn)
  trigger.turn = ''
end
