--@include clock
--@include index

-- A flat map of what changes about a trigger without a new revision: its runs by state, its bytes, when the run
-- that has been queued longest arrived, and the last use of each credential.
local function figures_of(trigger)
  local figures = { bytes = trigger.bytes, queued = trigger.waiting }
  for _, states in ipairs({ KEPT_STATES, RETAINED_STATES }) do
    for _, state in ipairs(states) do
      figures[shown_state(state)] = (figures[shown_state(state)] or 0) + count_in_state(state)
    end
  end

  local oldest = math.huge
  for _, state in ipairs({ 'queued', 'blocked' }) do
    for _, member in ipairs(first_members(state, 1)) do oldest = math.min(oldest, position_of(member)) end
  end
  if trigger.waiting > 0 then
    local first = redis.call('XRANGE', keys.runs, digits(trigger.cursor + 1), '+', 'COUNT', 1)[1]
    oldest = math.min(oldest, first and tonumber(string.match(first[1], '^%d+')) or oldest)
  end
  figures.oldest_wait_ms = oldest < math.huge and math.max(now_ms - math.floor(oldest / 1000), 0) or 0

  local fields = redis.call('HGETALL', keys.trigger)
  for i = 1, #fields, 2 do
    if string.find(fields[i], '^used:') then figures[fields[i]] = tonumber(fields[i + 1]) end
  end
  local flat = {}
  for name, number in pairs(figures) do
    flat[#flat + 1] = name
    flat[#flat + 1] = number
  end
  return flat
end
