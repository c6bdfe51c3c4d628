-- A call's changes to one trigger are gathered, and sent at its end in an order of which any start is harmless:
-- additions to sorted sets, then all of the trigger's state in one command, then other fields, then removals.
--@include sizes

-- The trigger that is being worked on. See trigger.lua.
local trigger
local Writes = {}
do
  -- `unpack` takes fewer than 8,000.
  local MAX_ARGUMENTS = 6000
  local state, members, fields, savers, late_members = {}, {}, {}, {}, nil

  local function send(command, key, arguments, count)
    for from = 1, count, MAX_ARGUMENTS do
      redis.call(command, key, unpack(arguments, from, math.min(from + MAX_ARGUMENTS - 1, count)))
    end
  end

  local function note(changes, key, name, value)
    changes[key] = changes[key] or {}
    changes[key][name] = value or false
  end

  -- In each of these, no value is a removal, and the last word counts.
  function Writes.member(key, member, score)
    note(members, key, member, score)
  end

  -- For one that would do harm without the change of state.
  function Writes.member_afterwards(key, member, score)
    late_members = late_members or {}
    note(late_members, key, member, score)
  end

  function Writes.field(key, field, value)
    note(fields, key, field, value)
  end

  -- `old_length` is for the byte count.
  function Writes.state(field, value, old_length)
    state[#state + 1], state[#state + 2] = field, value or ''
    if not value then note(fields, keys.state, field) end
    if old_length then trigger.bytes = trigger.bytes + held_bytes(value and #value or 0) - held_bytes(old_length) end
  end

  -- A field is emptied before it is removed.
  function Writes.read_state(field)
    local value = redis.call('HGET', keys.state, field)
    return value ~= '' and value or nil
  end

  function Writes.cancel(key, field)
    if fields[key] then fields[key][field] = nil end
  end

  -- `saver` turns what a library holds into writes. Those of later libraries run first.
  function Writes.before_commit(saver)
    savers[#savers + 1] = saver
  end

  -- Those with a value, or else those without.
  local function send_changes(command, changes, are_set)
    for key, values in pairs(changes) do
      local arguments, count = nil, 0
      for name, value in pairs(values) do
        if (value ~= false) == are_set then
          arguments, count = arguments or { name, value }, count + (value and 2 or 1)
          if command == 'ZADD' then name, value = value, name end
          if value then arguments[count - 1], arguments[count] = name, value else arguments[count] = name end
        end
      end
      if arguments then send(command, key, arguments, count) end
    end
  end

  function Writes.forget()
    state, members, fields, late_members = {}, {}, {}, nil
  end

  -- What follows the state. By itself, it ends a call that is about no trigger.
  function Writes.send_late()
    send_changes('HSET', fields, true)
    send_changes('HDEL', fields, false)
    send_changes('ZREM', members, false)
    if late_members then send_changes('ZADD', late_members, true) end
    Writes.forget()
  end

  function Writes.commit()
    for i = trigger and #savers or 0, 1, -1 do savers[i]() end
    send_changes('ZADD', members, true)
    send('HSET', keys.state, state, #state)
    Writes.send_late()
  end
end

-- Bounds the work of one call. A unit is about what changing one run takes.
local work_left = 1000
