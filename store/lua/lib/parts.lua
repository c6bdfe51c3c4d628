-- What does not fit in a run's stream entry, under `owner:name`. The owner is a position, or a callback's key.
--@include clock

local function part_field(owner, name)
  return (type(owner) == 'number' and digits(owner) or owner) .. ':' .. name
end

local function get_part(owner, name)
  return redis.call('HGET', keys.parts, part_field(owner, name))
end

local function drop_part(trigger, owner, name)
  local field = part_field(owner, name)
  trigger.bytes = trigger.bytes - redis.call('HSTRLEN', keys.parts, field)
  redis.call('HDEL', keys.parts, field)
end

local function put_part(trigger, owner, name, value)
  trigger.bytes = trigger.bytes + #value
  redis.call('HSET', keys.parts, part_field(owner, name), value)
end

local function replace_part(trigger, owner, name, value)
  trigger.bytes = trigger.bytes - redis.call('HSTRLEN', keys.parts, part_field(owner, name))
  put_part(trigger, owner, name, value)
end
