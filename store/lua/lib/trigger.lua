-- A trigger's hash: the settings that scripts need, and where its stream stands. Every call reads both, so
-- each is one packed field.
--   last     the position of its newest run
--   cursor   every run up to this position has a progress record, or is gone
--   waiting  how many runs have none
--   open     how many deliveries have unfinished runs
--   turn     its member of the turn order, or '' when it is not in it
--   bytes    about how much memory its runs and delivery ids take
--   accepted, hour, accepted_in_hour  deliveries since it was created, and in the last hour that had any
local TALLY = '>dddddddd'

-- Returns nil if there is no such trigger.
local function load_trigger()
  local settings, tally, turn = unpack(redis.call('HMGET', keys.trigger, 'settings', 'tally', 'turn'))
  if not settings then return nil end
  local trigger = cmsgpack.unpack(settings)
  trigger.turn = turn or ''
  trigger.last, trigger.cursor, trigger.waiting, trigger.open, trigger.bytes, trigger.accepted, trigger.hour,
    trigger.accepted_in_hour = struct.unpack(TALLY, tally or string.rep('\0', 64))
  trigger.saved_bytes = trigger.bytes
  return trigger
end
