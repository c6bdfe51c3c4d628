-- A segment is a stretch of a trigger's log whose frames are in one pack. All up to `trigger.archived_to` are in segments.
--   first, last  its positions
--   pack
--   runs         how many its events have, on all routes, and `packed_runs` how many they had as they were packed
--   gifts        how many of them a backfill has added
-- The index lists it as `pack first`. Beside it, a record says which of its events each route was given; see frames.lua.
--@include packs
--@include records

local Segments = {}
do
  -- Gathers many removals into one rewrite, and still has a run's bytes gone within a day.
  local TIDY_DELAY_MS = 6 * 60 * 60 * 1000

  local function member_of(first)
    return string.format('pack %016d', first)
  end

  local function name_of(kind, first)
    return string.format('%s:%d', kind, first)
  end

  function Segments.at(position)
    if position > (trigger.archived_to or 0) then return nil end
    local found = trigger.last_segment
    if found and found.first <= position and position <= found.last then return found end
    -- A torn write can leave a member without its record.
    for _, member in ipairs(redis.call('ZRANGE', keys.index, '[' .. member_of(position), '[pack ', 'BYLEX', 'REV', 'LIMIT', 0, 4)) do
      found = Records.get(name_of('pack', tonumber(string.sub(member, -16))))
      trigger.last_segment = found
      if found then return position <= found.last and found or nil end
    end
  end

  -- Its trigger is charged for the share that still has runs, so that removing runs makes room at once.
  local function charge_of(segment)
    return segment.runs > 0 and math.ceil(Packs.size_of(segment.pack) * math.min(segment.runs / segment.packed_runs, 1)) or 0
  end

  function Segments.tidy_timer(trigger_id, first)
    return string.format('%s:%d', trigger_id, first)
  end

  function Segments.mark_untidy(segment)
    if trigger.last_untidy == segment then return end
    trigger.last_untidy = segment
    redis.call('ZADD', keys.tidies, 'NX', now_ms + TIDY_DELAY_MS, Segments.tidy_timer(trigger.id, segment.first))
  end

  function Segments.new(first)
    Writes.member(keys.index, member_of(first), '0')
    trigger.bytes = trigger.bytes + MEMBER_BYTES
    return { first = first, runs = 0, packed_runs = 0, gifts = 0 }
  end

  -- Gives it new values for some of its fields.
  function Segments.change(segment, changes)
    local charged = charge_of(segment)
    for name, value in pairs(changes) do segment[name] = value end
    trigger.archived_bytes = (trigger.archived_bytes or 0) + charge_of(segment) - charged
    Records.put(name_of('pack', segment.first), segment.runs > 0 and segment or nil)
  end

  function Segments.release(position, count)
    local segment = Segments.at(position)
    if not segment then return end
    Segments.change(segment, { runs = segment.runs - count })
    if segment.runs > 0 then return Segments.mark_untidy(segment) end
    Packs.drop(segment.pack)
    Records.put(name_of('given', segment.first), nil)
    Writes.member(keys.index, member_of(segment.first))
    Writes.member(keys.tidies, Segments.tidy_timer(trigger.id, segment.first))
    trigger.bytes, trigger.last_segment = trigger.bytes - MEMBER_BYTES, nil
  end

  function Segments.was_given(segment, serial, frame_id, index)
    local given = Records.get(name_of('given', segment.first))
    return given and string.find(given[serial .. frame_id] or '', string.char(index), 1, true)
  end

  function Segments.note_given(segment, serial, frame_id, index)
    local given = Records.get(name_of('given', segment.first)) or {}
    given[serial .. frame_id] = (given[serial .. frame_id] or '') .. string.char(index)
    Records.put(name_of('given', segment.first), given)
  end
end
