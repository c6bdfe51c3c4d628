-- What a call does to a trigger's runs is gathered, and written once at its end.
--@include clock
--@include trigger

local EVENTS_PER_ENTRY = 16
-- Dispatchers trim the stream to what Redis can spare. This bound holds when none is running.
local MAX_EVENT_ENTRIES = '100000'
-- The ranking by size serves only to find large triggers, so small changes are not written to it.
local SIZE_STEP = 65536

local events = {}

-- For watchers. The first three letters of `state` name it.
local function report(position, tag, state, attempt)
  events[#events + 1] = struct.pack('>dc3c3H', position, tag, state, attempt)
end

-- Any more arguments are fields and values for the trigger's hash.
local function save_tally(trigger, ...)
  -- Nothing waits past the last run, whatever a torn write did to the count.
  if trigger.cursor >= trigger.last then trigger.waiting = 0 end
  local bytes = math.max(trigger.bytes, 0)
  redis.call('HSET', keys.trigger, 'tally', struct.pack(TALLY, trigger.last, trigger.cursor, math.max(trigger.waiting, 0),
    math.max(trigger.open, 0), bytes, trigger.accepted, trigger.hour, trigger.accepted_in_hour), ...)
  local saved = trigger.saved_bytes
  if bytes ~= saved then redis.call('HINCRBY', keys.usage, trigger.namespace, digits(bytes - saved)) end
  if bytes - bytes % SIZE_STEP ~= saved - saved % SIZE_STEP then redis.call('ZADD', keys.sizes, digits(bytes), trigger.id) end
  for from = 1, #events, EVENTS_PER_ENTRY do
    redis.call('XADD', keys.events, 'MAXLEN', '~', MAX_EVENT_ENTRIES, '*',
      't', digits(now_us), 'i', trigger.id, 'n', trigger.namespace .. '/' .. trigger.name, 'g', trigger.tags,
      'e', table.concat(events, '', from, math.min(from + EVENTS_PER_ENTRY - 1, #events)))
  end
  events = {}
end
