--@include trigger

-- Writes back the fields of a trigger that work on its runs changes.
local function save_tally(trigger)
  -- Nothing waits past the last run, whatever a torn write did to the count.
  if trigger.cursor >= trigger.last then trigger.waiting = 0 end
  redis.call('HSET', keys.trigger, 'last', trigger.last, 'cursor', trigger.cursor,
    'waiting', math.max(trigger.waiting, 0), 'bytes', math.max(trigger.bytes, 0))
end
