-- A trigger's hash: the settings that scripts need, and where its stream stands.
--   last     the position of its newest run
--   cursor   every run up to this position has a progress record, or is gone
--   waiting  how many runs have none
--   open     how many deliveries have unfinished runs
--   turn     its member of the turn order, or '' when it is not in it
--   bytes    about how much memory its runs and delivery ids take
local TEXT_FIELDS = { id = true, revision = true, namespace = true, name = true, queue = true, turn = true, tags = true }

-- Returns nil if there is no such trigger.
local function load_trigger()
  local fields = redis.call('HGETALL', keys.trigger)
  if #fields == 0 then return nil end
  local trigger = { last = 0, cursor = 0, waiting = 0, open = 0, bytes = 0, turn = '' }
  for i = 1, #fields, 2 do
    local name, value = fields[i], fields[i + 1]
    trigger[name] = TEXT_FIELDS[name] and value or tonumber(value)
  end
  return trigger
end
