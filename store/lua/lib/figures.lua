--@include clock
--@include index

-- A flat map of what changes about a trigger without a new revision: its runs by state, its bytes, the ages of its
-- oldest queued run and of the oldest that an executor could take, and the last use of each credential.
local function figures_of(trigger, figures)
  figures.bytes, figures.queued, figures.accepted = trigger.bytes, trigger.waiting, trigger.accepted
  for _, states in ipairs({ KEPT_STATES, RETAINED_STATES }) do
    for _, state in ipairs(states) do
      figures[shown_state(state)] = (figures[shown_state(state)] or 0) + count_in_state(state)
    end
  end

  local function oldest_in(state)
    local member = first_members(state, 1)[1]
    return member and position_of(member) or now_us
  end
  local ready = oldest_in('queued')
  if trigger.waiting > 0 then
    local first = redis.call('XRANGE', keys.runs, digits(trigger.cursor + 1), '+', 'COUNT', 1)[1]
    ready = math.min(ready, first and tonumber(string.match(first[1], '^%d+')) or ready)
  end
  figures.oldest_wait_ms = math.max(now_us - math.min(ready, oldest_in('blocked')), 0) / 1000
  local is_held = trigger.paused == 1 or trigger.max_concurrent > 0 and figures.running >= trigger.max_concurrent
  figures.ready_wait_ms = is_held and 0 or math.max(now_us - ready, 0) / 1000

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
