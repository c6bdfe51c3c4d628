-- What a call does to a trigger's runs is gathered, and written once at its end.
--@include clock
--@include trigger

local EVENTS_PER_GROUP = 16
-- An entry of the stream of events takes groups, each of one trigger, until it is about as large as a full group.
local ENTRY_FULL_BYTES = 256
-- Dispatchers trim the stream to what Redis can spare. This bound holds when none is running.
local MAX_EVENT_ENTRIES = '100000'
-- The ranking by size serves only to find large triggers, so small changes are not written to it.
local SIZE_STEP = 65536

local events, groups, usage_changes = {}, {}, {}

-- For watchers. The first three letters of `state` name it.
local function report(position, tag, state, attempt)
  events[#events + 1] = struct.pack('>dc3c3H', position, tag, state, attempt)
end

-- Writes what is the trigger's own. Any more arguments are fields and values for its hash.
local function gather_tally(trigger, ...)
  -- Nothing waits past the last run, whatever a torn write did to the count.
  if trigger.cursor >= trigger.last then trigger.waiting = 0 end
  local bytes = math.max(trigger.bytes, 0)
  redis.call('HSET', keys.trigger, 'tally', struct.pack(TALLY, trigger.last, trigger.cursor, math.max(trigger.waiting, 0),
    math.max(trigger.open, 0), bytes, trigger.accepted, trigger.hour, trigger.accepted_in_hour), ...)
  local saved = trigger.saved_bytes
  usage_changes[trigger.namespace] = (usage_changes[trigger.namespace] or 0) + bytes - saved
  if bytes - bytes % SIZE_STEP ~= saved - saved % SIZE_STEP then redis.call('ZADD', keys.sizes, digits(bytes), trigger.id) end
  for from = 1, #events, EVENTS_PER_GROUP do
    local to = math.min(from + EVENTS_PER_GROUP - 1, #events)
    groups[#groups + 1] = struct.pack('>sssHc0Bc0', trigger.id, trigger.namespace, trigger.name, #trigger.tags, trigger.tags,
      to - from + 1, table.concat(events, '', from, to))
  end
  events = {}
end

-- Writes what the triggers of a partition share.
local function flush_tallies()
  for namespace, change in pairs(usage_changes) do
    if change ~= 0 then redis.call('HINCRBY', keys.usage, namespace, digits(change)) end
  end
  local entry = ''
  for number, group in ipairs(groups) do
    entry = entry .. group
    if number == #groups or #entry + #groups[number + 1] > ENTRY_FULL_BYTES then
      redis.call('XADD', keys.events, 'MAXLEN', '~', MAX_EVENT_ENTRIES, '*', 't', digits(now_us), 'e', entry)
      entry = ''
    end
  end
  groups, usage_changes = {}, {}
end

local function save_tally(trigger, ...)
  gather_tally(trigger, ...)
  flush_tallies()
end
