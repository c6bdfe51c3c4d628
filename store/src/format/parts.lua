-- What a run or a callback keeps beside its state, under `owner:name`. Rust reads large ones with plain commands.
--@include clock
--@include writes

local Parts = {}
do
  -- Those that this call has read or set, by name. One that is not there is false.
  local function known_parts(owner)
    local known = trigger.parts[owner] or {}
    trigger.parts[owner] = known
    return known
  end

  function Parts.owner(route, position)
    return route.serial == 0 and digits(position) or string.format('%d.%d', position, route.serial)
  end

  function Parts.get(owner, name)
    local known = known_parts(owner)
    if known[name] == nil then known[name] = redis.call('HGET', keys.parts, owner .. ':' .. name) end
    return known[name]
  end

  -- Several of one owner's, with one command. Returns all of its that are known, by name, to be read only.
  function Parts.get_all(owner, names)
    local known, fields = known_parts(owner), {}
    for i, name in ipairs(names) do fields[i] = owner .. ':' .. name end
    for i, value in ipairs(redis.call('HMGET', keys.parts, unpack(fields))) do
      if known[names[i]] == nil then known[names[i]] = value end
    end
    return known
  end

  -- Without a value, it is removed. It is written at once, unless it is to follow the trigger's state.
  function Parts.set(owner, name, value, follows_state)
    local known, field = known_parts(owner), owner .. ':' .. name
    local old_length = known[name] == nil and redis.call('HSTRLEN', keys.parts, field) or known[name] and #known[name] or 0
    known[name], trigger.bytes = value or false, trigger.bytes + held_bytes(value and #value or 0) - held_bytes(old_length)
    if not value or follows_state then return Writes.field(keys.parts, field, value) end
    Writes.cancel(keys.parts, field)
    redis.call('HSET', keys.parts, field, value)
  end
end
