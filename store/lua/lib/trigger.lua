-- A trigger's hash: the settings that scripts need, and where its stream stands. Every call reads both, so
-- each is one packed field.
--   last     the position of its newest run
--   cursor   every run up to this position has a progress record, or is gone
--   waiting  how many runs have none
--   open     how many deliveries have unfinished runs
--   turn     its member of the turn order, or '' when it is not in it
--   bytes    about how much memory its runs and delivery ids take
local TALLY = '>ddddd'

-- Returns nil if there is no such trigger.
local function load_trigger()
  local settings, tally, turn = unpack(redis.call('HMGET', keys.trigger, 'settings', 'tally', 'turn'))
  if not settings then return nil end
  local trigger = cmsgpack.unpack(settings)
  trigger.turn = turn or ''
  trigger.last, trigger.cursor, trigger.waiting, trigger.open, trigger.bytes =
    struct.unpack(TALLY, tally or struct.pack(TALLY, 0, 0, 0, 0, 0))
  return trigger
end
