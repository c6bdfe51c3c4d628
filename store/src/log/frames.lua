-- What is known of each frame and attachment, whose bytes Lua never opens.
--   users     for each event of a frame, how many runs it has; for an attachment, how many frames use it
--   size      in bytes
--   pieces    of an attachment, or 0
--   uses      the ids of its attachments
--   ids       see dedupe.lua
--   given     by route, the events that a backfill, or the replay of a filtered run, has given it
--   is_untidy some of its events have no runs, and a timer will have them cut out
-- Once a frame is in the archive, its segment counts for it.
--@include dedupe
--@include segments

local Frames = {}
do
  local ID_BYTES = 8
  -- Gathers the removals of one sweep after another into one rewrite.
  local TIDY_DELAY_MS = 1000

  -- A run that a callback started has that callback's key in place of a frame.
  function Frames.id_in(source)
    return #source <= 3 + ID_BYTES and string.sub(source, -ID_BYTES) or nil
  end

  function Frames.get(id)
    local frame = trigger.frames[id]
    if frame == nil then
      local packed = Writes.read_state('frame:' .. id)
      frame = packed and { id = id, length = #packed } or false
      if frame then
        frame.users, frame.size, frame.pieces, frame.uses, frame.ids, frame.given, frame.is_untidy = cmsgpack.unpack(packed)
      end
      trigger.frames[id] = frame
    end
    return frame or nil
  end

  function Frames.fields_of(id, pieces)
    local fields = { pieces == 0 and id or nil }
    for number = 1, pieces do fields[number] = id .. number end
    return fields
  end

  function Frames.tidy_timer(trigger_id, id)
    return trigger_id .. ':frame:' .. id
  end

  function Frames.mark_untidy(frame)
    if frame.is_untidy then return end
    frame.is_untidy = true
    Writes.member(keys.due, Frames.tidy_timer(trigger.id, frame.id), now_ms + TIDY_DELAY_MS)
  end

  function Frames.add(id, users, size, pieces, uses)
    local frame = {
      id = id, length = 0, users = users, size = size, pieces = pieces, uses = uses, ids = '', given = {},
      is_untidy = false, is_changed = true,
    }
    trigger.frames[id], trigger.bytes = frame, trigger.bytes + size
    for _, used in ipairs(uses) do Frames.add_user(Frames.get(used), 0) end
    return frame
  end

  function Frames.add_user(frame, index)
    frame.users[index + 1], frame.is_changed = frame.users[index + 1] + 1, true
  end

  -- For an event of a route's run. Says whether it has runs, and has never been given to this other route.
  function Frames.may_give(run, serial)
    local id = Frames.id_in(run.source)
    local frame = Frames.get(id)
    if frame then return frame.users[run.index + 1] > 0 and not (frame.given[serial] or {})[run.index] end
    local segment = Segments.at(run.position)
    return segment and not Segments.was_given(segment, serial, id, run.index)
  end

  function Frames.note_given(run, serial)
    local id = Frames.id_in(run.source)
    local frame = Frames.get(id)
    if not frame then return Segments.note_given(Segments.at(run.position), serial, id, run.index) end
    frame.given[serial] = frame.given[serial] or {}
    frame.given[serial][run.index], frame.is_changed = true, true
  end

  function Frames.add_run(run)
    local frame = Frames.get(Frames.id_in(run.source))
    if frame then return Frames.add_user(frame, run.index) end
    local segment = Segments.at(run.position)
    Segments.change(segment, { runs = segment.runs + 1, gifts = segment.gifts + 1 })
  end

  local function erase(frame)
    frame.is_gone, frame.is_changed, trigger.bytes = true, true, trigger.bytes - frame.size
    for _, field in ipairs(Frames.fields_of(frame.id, frame.pieces)) do Writes.field(keys.frames, field) end
    if frame.is_untidy then Writes.member(keys.due, Frames.tidy_timer(trigger.id, frame.id)) end
    for _, id in ipairs(frame.uses) do
      local used = Frames.get(id)
      if used then used.users[1], used.is_changed = used.users[1] - 1, true end
      if used and used.users[1] == 0 then erase(used) end
    end
  end

  function Frames.release(run)
    local id = Frames.id_in(run.source)
    local frame = id and Frames.get(id)
    if not frame then return id and Segments.release(run.position, run.count) end
    local users, has_lost_event = frame.users, false
    for i = run.index + 1, run.index + run.count do
      users[i] = users[i] - 1
      has_lost_event = has_lost_event or users[i] == 0
    end
    frame.is_changed = true
    if not has_lost_event then return end
    Ids.look_again_at(frame)
    if math.max(unpack(users)) > 0 then Frames.mark_untidy(frame) else erase(frame) end
  end

  function Frames.move_out(frame, segment)
    for serial, indexes in pairs(frame.given) do
      for index in pairs(indexes) do Segments.note_given(segment, serial, frame.id, index) end
    end
    Ids.look_again_at(frame)
    erase(frame)
  end

  -- Bytes are written ahead of the script that makes them count, with a timer that lists their ids and pieces.
  -- This removes that timer, and those of them that nothing has taken.
  function Frames.clear_staged(timer)
    local _, start = string.find(timer, ':staged:', 1, true)
    for at = start + 1, #timer, ID_BYTES + 1 do
      local id, pieces = struct.unpack('>c8B', timer, at)
      if not (trigger and Frames.get(id)) then
        for _, field in ipairs(Frames.fields_of(id, pieces)) do Writes.field(keys.frames, field) end
      end
    end
    Writes.member(keys.due, timer)
  end

  Writes.before_commit(function()
    for id, frame in pairs(trigger.frames) do
      if frame and frame.is_changed then
        local packed = not frame.is_gone
          and cmsgpack.pack(frame.users, frame.size, frame.pieces, frame.uses, frame.ids, frame.given, frame.is_untidy)
        Writes.state('frame:' .. id, packed or nil, frame.length)
      end
    end
  end)
end
