#!lua flags=no-writes
-- The oldest frames that a trigger has in Redis, if they are worth a pack.
-- Arguments: how old they must be in ms; the fewest bytes that are worth it; the age from which any are.
-- Returns false if there is no such trigger. Else its namespace, its routes, `archived_to` or 0, the pack of its last
-- segment or ''; for each frame its id, how many runs each event has, and the position, count and index of its spans;
-- and 1 if they have attachments.
--@include blocks
--@include frames

local MAX_SPANS, MAX_FRAMES, FULL_BYTES = 2048, 1024, 8 * 1024 * 1024
-- More than one frame can have on a route.
local MIN_SPANS_PER_ROUTE = 130

if not Trigger.load() then return false end
local archived_to, least_bytes = trigger.archived_to or 0, tonumber(ARGV[2])
local old_enough, overdue = tonumber(ARGV[1]) > 0 and now_us - 1000 * ARGV[1] or END_OF_TIME, now_us - 1000 * ARGV[3]

local routes, oldest = Routes.all(), math.huge
for _, serial in ipairs(trigger.dropped) do routes[#routes + 1] = Routes.get_even_if_dropped(serial) end
for _, route in ipairs(routes) do
  local first = Blocks.first(route, nil, archived_to + 1)
  -- Runs that callbacks start have no frames, and their triggers have no others.
  if first and Frames.id_in(first.source) then oldest = math.min(oldest, first.position) end
end

-- In order, and each with all of its spans.
local function whole_frames()
  local frames, by_id, horizon = {}, {}, END_OF_TIME
  for _, route in ipairs(routes) do
    local left = math.max(MAX_SPANS / #routes, MIN_SPANS_PER_ROUTE)
    Blocks.each(route, nil, archived_to + 1, horizon, false, function(span)
      local id = Frames.id_in(span.source)
      if not by_id[id] then
        by_id[id] = { id = id, first = span.position, spans = {} }
        frames[#frames + 1] = by_id[id]
      end
      local frame = by_id[id]
      frame.first, frame.spans[#frame.spans + 1], left = math.min(frame.first, span.position), { span.position, span.count, span.index }, left - 1
      if left <= 0 then horizon = span.position end
      return left <= 0
    end)
  end
  table.sort(frames, function(a, b) return a.first < b.first end)
  if horizon == END_OF_TIME then return frames end
  -- The last that starts within what was seen may go on beyond it.
  while frames[1] and table.remove(frames).first > horizon do end
  return frames
end

local function choose()
  local rows, frame_bytes, bytes, counted, frames = {}, 0, 0, {}, whole_frames()
  for _, found in ipairs(frames) do
    local frame, attached = Frames.get(found.id) or { size = 0, uses = {}, users = {} }, 0
    for _, id in ipairs(frame.uses) do
      if not counted[id] then counted[id], attached = true, attached + Frames.get(id).size end
    end
    -- The frames of a split stay together, since each pack needs their attachment.
    if found.first > old_enough or #rows == MAX_FRAMES or (attached > 0 and bytes or frame_bytes) >= FULL_BYTES then break end
    rows[#rows + 1] = { found.id, frame.users, found.spans }
    frame_bytes, bytes = frame_bytes + frame.size, bytes + frame.size + attached
  end
  local spans = 0
  for _, row in ipairs(rows) do spans = spans + #row[3] end
  return (bytes >= least_bytes or spans >= MAX_SPANS / 4 or oldest <= overdue) and rows or {}, bytes > frame_bytes
end

local is_worth_a_look = oldest <= old_enough and (trigger.bytes >= least_bytes or oldest <= overdue)
local tail = Segments.at(archived_to)
local frames, has_attachments = {}, false
if is_worth_a_look then frames, has_attachments = choose() end
return { trigger.namespace, trigger.routes, archived_to, tail and tail.pack or '', frames, has_attachments and 1 or 0 }
