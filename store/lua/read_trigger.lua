#!lua flags=no-writes
-- Arguments: id. Returns the partition's marker, the sealed record ('' if deleted, false if never stored),
-- and a flat map of figures: runs by state, bytes, and the last use of each credential.
--@include index
--@include trigger

local trigger, figures = load_trigger(), {}

local function add(name, number)
  figures[#figures + 1] = name
  figures[#figures + 1] = number
end

if trigger then
  for _, states in ipairs({ KEPT_STATES, RETAINED_STATES }) do
    for _, state in ipairs(states) do add(state, count_in_state(state) + (state == 'queued' and trigger.waiting or 0)) end
  end
  for field, value in pairs(trigger) do
    if string.find(field, '^used:') then add(field, value) end
  end
  add('bytes', trigger.bytes)
end
return { redis.call('GET', keys.marker), redis.call('HGET', keys.triggers, ARGV[1]), figures }
