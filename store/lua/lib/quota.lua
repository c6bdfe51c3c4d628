-- How many more bytes the trigger's namespace may hold in this partition.
local function quota_room(trigger)
  local limit = redis.call('HGET', keys.byte_limits, trigger.namespace)
  return limit and limit - (redis.call('HGET', keys.usage, trigger.namespace) or 0) or math.huge
end
