-- Small values in a trigger's state, by name. A call sees its own changes.
--@include trigger

local Records = {}
do
  local function entry_of(name)
    trigger.records = trigger.records or {}
    local entry = trigger.records[name]
    if not entry then
      local packed = Writes.read_state(name)
      entry = { value = packed and cmsgpack.unpack(packed), length = packed and #packed or 0 }
      trigger.records[name] = entry
    end
    return entry
  end

  function Records.get(name)
    return entry_of(name).value
  end

  -- Without a value, it is removed.
  function Records.put(name, value)
    local entry = entry_of(name)
    entry.value, entry.is_changed = value, value ~= nil or entry.length > 0
  end

  Writes.before_commit(function()
    if not trigger.records then return end
    for name, entry in pairs(trigger.records) do
      if entry.is_changed then Writes.state(name, entry.value and cmsgpack.pack(entry.value), entry.length) end
    end
  end)
end
