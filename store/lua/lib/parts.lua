-- What does not fit in a run's stream entry, under `position:name`.
--@include clock

local function part_field(position, name)
  return digits(position) .. ':' .. name
end

local function get_part(position, name)
  return redis.call('HGET', keys.parts, part_field(position, name))
end

local function drop_part(trigger, position, name)
  local field = part_field(position, name)
  trigger.bytes = trigger.bytes - redis.call('HSTRLEN', keys.parts, field)
  redis.call('HDEL', keys.parts, field)
end

local function put_part(trigger, position, name, value)
  trigger.bytes = trigger.bytes + #value
  redis.call('HSET', keys.parts, part_field(position, name), value)
end
