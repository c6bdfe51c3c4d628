-- Counts each route's unfinished deliveries, and tells senders that wait when one ends.
-- A delivery with several events has a record, with these for each route that keeps runs of it:
--   kept, open  how many runs it has there, and how many of those are unfinished
--   wrong       how many failed, were cancelled, or were discarded before they ended
--   worked      one has succeeded
--@include dedupe
--@include parts
--@include routes

-- No event of a delivery is further than this from its first.
local Deliveries = { MAX_EVENTS = 10000 }
do
  local IS_WRONG = { failed = true, cancelled = true }

  function Deliveries.get_split(position)
    local split = trigger.splits[position]
    if not split then
      local packed = Writes.read_state(string.format('split:%d', position))
      split = { routes = {}, ids = '', length = packed and #packed or 0 }
      if packed then split.routes, split.ids = cmsgpack.unpack(packed) end
      trigger.splits[position] = split
    end
    return split
  end

  local function announce_end(position, count)
    for ended = position, trigger.waits and position + count - 1 or 0 do
      redis.call('SPUBLISH', keys.ended, string.format('%s:%d', trigger.id, ended))
    end
  end

  local function one_if(condition)
    return condition and 1 or 0
  end

  local function count_in_split(route, run, old_state, state, opened)
    local split = Deliveries.get_split(run.split)
    local counts = split.routes[route.serial] or { kept = 0, open = 0, wrong = 0 }
    local was_open = counts.open > 0
    counts.kept = counts.kept + run.count * (one_if(state) - one_if(old_state))
    counts.open, counts.worked = counts.open + opened, counts.worked or state == 'succeeded'
    counts.wrong = counts.wrong
      + run.count * (state and one_if(IS_WRONG[state]) - one_if(IS_WRONG[old_state]) or one_if(IS_UNFINISHED[old_state]))
    route.open = route.open + one_if(counts.open > 0) - one_if(was_open)
    if was_open and counts.open == 0 then announce_end(run.split, 1) end
    split.routes[route.serial], split.is_changed = counts.kept > 0 and counts or nil, true
    if counts.kept == 0 then Parts.set(Parts.owner(route, run.split), 'reply') end
    if not next(split.routes) then Ids.look_again_at(split) end
  end

  -- A state is nil for runs that are new, or removed.
  function Deliveries.count(route, run, old_state, state)
    if IS_UNFINISHED[old_state] and IS_UNFINISHED[state] then return end
    local opened = run.count * (one_if(IS_UNFINISHED[state]) - one_if(IS_UNFINISHED[old_state]))
    if run.split > 0 then return count_in_split(route, run, old_state, state, opened) end
    route.open = route.open + opened
    if opened < 0 then announce_end(run.position, run.count) end
  end

  Writes.before_commit(function()
    for position, split in pairs(trigger.splits) do
      if split.is_changed then
        Writes.state(string.format('split:%d', position), next(split.routes) and cmsgpack.pack(split.routes, split.ids), split.length)
      end
    end
  end)
end
