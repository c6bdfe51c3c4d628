-- A route's spans, in order of position, a few dozen to a block. A block is named by a position at or before its first.
--   counts  its runs, by state
--   since   by state, a time at or before the earliest `Spans.time_of`
-- The index lists it as `route all from`, as `route state from` for each state that it has, and as
-- `route ended:state since from` where retention applies. One timer covers its leases, backoffs and waits.
-- Spans are handed out as copies, so a change counts only once it has been put back.
--@include prefix
--@include routes
--@include spans

local END_OF_TIME = 2 ^ 53
local Blocks = {}
do
  -- A block is read and written whole. It grows past the first of these only as its spans are cut up.
  local TAIL_SPANS, TAIL_RUNS, MAX_SPANS = 32, 512, 48
  local MEMBERS_PER_READ = 8

  local function member_of(route, words, from)
    return string.format('%d %s %016d', route.serial, words, from)
  end

  local function from_of(member)
    return tonumber(string.sub(member, -16))
  end

  local function field_of(route, from)
    return string.format('block:%d:%d', route.serial, from)
  end

  local function new_block(route, from)
    -- Positions up to `reach` are known to belong here.
    local block = {
      from = from, reach = from, length = 0, counts = {}, since = {}, positions = {}, lengths = {}, indexes = {}, details = {},
    }
    route.blocks[from] = block
    return block
  end

  local function load(route, from)
    if route.blocks[from] then return route.blocks[from] end
    local block, packed = new_block(route, from), Writes.read_state(field_of(route, from))
    if packed then
      block.counts, block.since, block.positions, block.lengths, block.indexes, block.details = cmsgpack.unpack(packed)
      block.length, block.reach = #packed, block.positions[#block.positions] + block.lengths[#block.lengths] - 1
    end
    return block
  end

  -- A torn write can leave a member of the index without its block.
  local function exists(block)
    return block.length > 0 or block.listed
  end

  -- The one in which this position is or would be, or nil if it comes before all.
  local function block_at(route, position)
    if route.tail > 0 and position >= route.tail then return load(route, route.tail) end
    local found = route.last_found
    if found and found.from <= position and position <= found.reach then return found end
    found = nil
    for from, block in pairs(route.blocks) do
      if from <= position and exists(block) and (not found or from > found.from) then found = block end
    end
    local start = '[' .. member_of(route, 'all', position)
    while not found or position > found.reach do
      local member = redis.call('ZRANGE', keys.index, start, '[' .. member_of(route, 'all', 0), 'BYLEX', 'REV', 'LIMIT', 0, 1)[1]
      local listed = member and load(route, from_of(member))
      if not listed or exists(listed) then
        if listed and (not found or listed.from > found.from) then found = listed end
        if not found then return nil end
        found.reach = math.max(found.reach, position)
      else
        start = '(' .. member
      end
    end
    route.last_found = found
    return found
  end

  -- Of its last span that starts at or before this position, or 0.
  local function number_at(block, position)
    local positions, low, high = block.positions, 0, #block.positions
    while low < high do
      local middle = math.ceil((low + high) / 2)
      if positions[middle] <= position then low = middle else high = middle - 1 end
    end
    return low
  end

  local function span_at(block, i)
    return Spans.new(block.positions[i], block.lengths[i], block.indexes[i], cmsgpack.unpack(block.details[i]))
  end

  local function narrow(span, from, to)
    local skipped = math.max(from - span.position, 0)
    span.position, span.index = span.position + skipped, span.index + skipped
    span.count = math.min(span.count - skipped, to - span.position + 1)
    return span.count > 0 and span or nil
  end

  -- What the index says of it: its states, each with its `since` where retention applies.
  local function listing(block)
    local states = {}
    for state in pairs(block.counts) do states[state] = IS_RETAINED[state] and block.since[state] or true end
    return states
  end

  local function due_of(block)
    local since = block.since
    local due_ms = math.min(since.running or math.huge, since.retrying or math.huge, since.waiting or math.huge)
    return due_ms < math.huge and due_ms or nil
  end

  local function edit(route, block)
    if not block.listed then block.listed, block.listed_due = listing(block), due_of(block) end
    route.is_changed = true
    return block
  end

  local function add_to(counts, state, runs)
    local count = (counts[state] or 0) + runs
    counts[state] = count > 0 and count or nil
  end

  local function count(route, block, details, position, runs)
    local state, has_failed = Spans.state_of(details)
    Ranks.note(route, state, position, runs)
    add_to(block.counts, state, runs)
    add_to(route.counts, state, runs)
    if not block.counts[state] then block.since[state] = nil end
    if IS_UNFINISHED[state] and not has_failed then route.spotless = route.spotless + runs end
    return state
  end

  local function note_time(block, state, time)
    if time then block.since[state] = math.min(block.since[state] or time, time) end
  end

  local function insert(block, i, position, length, index, details)
    table.insert(block.positions, i, position)
    table.insert(block.lengths, i, length)
    table.insert(block.indexes, i, index)
    table.insert(block.details, i, details)
  end

  -- `time` is what `Spans.time_of` gives.
  local function insert_packed(route, block, i, position, length, index, details, time)
    insert(block, i, position, length, index, details)
    note_time(block, count(route, block, details, position, length), time)
    block.reach = math.max(block.reach, position + length - 1)
  end

  local function insert_span(route, block, i, span)
    insert_packed(route, block, i, span.position, span.count, span.index, Spans.pack_details(span), Spans.time_of(span))
  end

  -- Its block, to be changed, and the number of the span that it is or is part of.
  local function place_of(route, span)
    local block = edit(route, block_at(route, span.position))
    return block, number_at(block, span.position)
  end

  -- Returns the place that it leaves.
  local function cut_out(route, span, block, i)
    local before, details = span.position - block.positions[i], block.details[i]
    local after = block.lengths[i] - before - span.count
    count(route, block, details, span.position, -span.count)
    if after > 0 then insert(block, i + 1, span.position + span.count, after, span.index + span.count, details) end
    if before > 0 then
      block.lengths[i] = before
      return i + 1
    end
    table.remove(block.positions, i)
    table.remove(block.lengths, i)
    table.remove(block.indexes, i)
    table.remove(block.details, i)
    return i
  end

  -- The run at this position, with as many as `most` - 1 after it that are in the same span.
  function Blocks.get(route, position, most)
    local block = block_at(route, position)
    local i = block and number_at(block, position) or 0
    if i == 0 or position >= block.positions[i] + block.lengths[i] then return nil end
    return narrow(span_at(block, i), position, position + (most or 1) - 1)
  end

  function Blocks.put(route, span)
    local block, i = place_of(route, span)
    if block.lengths[i] ~= span.count then return insert_span(route, block, cut_out(route, span, block, i), span) end
    count(route, block, block.details[i], span.position, -span.count)
    block.details[i] = Spans.pack_details(span)
    note_time(block, count(route, block, block.details[i], span.position, span.count), Spans.time_of(span))
  end

  function Blocks.remove(route, span)
    cut_out(route, span, place_of(route, span))
  end

  -- For runs that come after all the others.
  function Blocks.append(route, span)
    local block, runs = route.tail > 0 and load(route, route.tail), 0
    for _, in_state in pairs(block and block.counts or {}) do runs = runs + in_state end
    if not block or #block.positions >= TAIL_SPANS or runs >= TAIL_RUNS then
      block, route.tail = new_block(route, span.position), span.position
    end
    insert_span(route, edit(route, block), #block.positions + 1, span)
  end

  function Blocks.are_together(route, position, other)
    return block_at(route, position) == block_at(route, other)
  end

  -- For runs anywhere among the others, which must be together.
  function Blocks.insert(route, span)
    local block = edit(route, block_at(route, span.position) or new_block(route, span.position))
    insert_span(route, block, number_at(block, span.position) + 1, span)
  end

  -- The same for many, oldest first, each as its position, count, index and packed details.
  function Blocks.insert_all(route, spans)
    local block, next_from = nil, 0
    for _, span in ipairs(spans) do
      local position = span[1]
      if position >= next_from then
        block = edit(route, block_at(route, position) or new_block(route, position))
        local after = redis.call('ZRANGE', keys.index, '(' .. member_of(route, 'all', position), '[' .. member_of(route, 'all', END_OF_TIME),
          'BYLEX', 'LIMIT', 0, 1)[1]
        next_from = after and from_of(after) or END_OF_TIME
        -- One that this call has made is not in the index yet.
        for from in pairs(route.blocks) do
          if from > position and from < next_from then next_from = from end
        end
      end
      local i = (block.positions[#block.positions] or 0) < position and #block.positions or number_at(block, position)
      insert_packed(route, block, i + 1, position, span[2], span[3], span[4], Spans.time_in(span[4]))
    end
  end

  local function visit_block(block, state, from, to, backwards, visit)
    local found = {}
    for i = math.max(number_at(block, from), 1), number_at(block, to) do
      if not state or Spans.state_of(block.details[i]) == state then
        found[#found + 1] = { block.positions[i], block.lengths[i], block.indexes[i], block.details[i] }
      end
    end
    for i = 1, #found do
      local position, length, index, details = unpack(found[backwards and #found + 1 - i or i])
      local span = narrow(Spans.new(position, length, index, cmsgpack.unpack(details)), from, to)
      if span and visit(span) then return true end
    end
  end

  -- Gives `visit` the spans from one position to another, in one state or in all, until it returns true.
  function Blocks.each(route, state, from, to, backwards, visit)
    if from > to or not next(route.counts) or state and not route.counts[state] then return end
    local words, first = state or 'all', from > 0 and block_at(route, from)
    -- The newest runs, which lists mostly want, need no index.
    if backwards and first and first.from == route.tail and not first.listed then
      visit_block(first, state, from, to, backwards, visit)
      return
    end
    local near, far = '[' .. member_of(route, words, first and first.from or from), '[' .. member_of(route, words, to)
    if backwards then near, far = far, near end
    repeat
      local members = backwards and redis.call('ZRANGE', keys.index, near, far, 'BYLEX', 'REV', 'LIMIT', 0, MEMBERS_PER_READ)
        or redis.call('ZRANGE', keys.index, near, far, 'BYLEX', 'LIMIT', 0, MEMBERS_PER_READ)
      for _, member in ipairs(members) do
        local block = load(route, from_of(member))
        if not block.listed and not (block.counts[state] or not state and exists(block)) then Writes.member(keys.index, member) end
        if visit_block(block, state, from, to, backwards, visit) then return end
        near = '(' .. member
      end
    until #members < MEMBERS_PER_READ
  end

  function Blocks.first(route, state, from, to)
    local first
    Blocks.each(route, state, from or 0, to or END_OF_TIME, false, function(span)
      first = span
      return true
    end)
    return first
  end

  -- The `from` and `since` of the blocks whose runs in this state ended first.
  function Blocks.by_end(route, state, most)
    local words, found = string.format('%d ended:%s', route.serial, state), {}
    for i, member in ipairs(first_under(keys.index, words, most)) do
      found[i] = { from = from_of(member), since = tonumber(string.sub(member, -33, -18)), member = member }
    end
    return found
  end

  -- Gives `handle` one block's spans in a state, earliest first, until it returns false for one that it has not dealt with
  -- in full. Returns the earliest time that is left.
  function Blocks.take_earliest(route, from, state, handle)
    local block, spans = load(route, from), {}
    if not block.counts[state] then return nil end
    for i, details in ipairs(edit(route, block).details) do
      if Spans.state_of(details) == state then spans[#spans + 1] = span_at(block, i) end
    end
    table.sort(spans, function(a, b)
      local time_a, time_b = Spans.time_of(a), Spans.time_of(b)
      return time_a < time_b or time_a == time_b and a.position < b.position
    end)
    block.since[state] = nil
    for _, span in ipairs(spans) do
      local time = Spans.time_of(span)
      if not handle(span) then
        block.since[state] = math.min(block.since[state] or time, time)
        break
      end
    end
    return block.since[state]
  end

  local function timer_of(route, from)
    return string.format('%s:block:%d:%d', trigger.id, route.serial, from)
  end

  -- For a timer that has fired, which may be one that a torn write left.
  function Blocks.reset_timer(route, from)
    Writes.member(keys.due, timer_of(route, from), due_of(load(route, from)))
  end

  local function set_member(route, block, words, score)
    Writes.member(keys.index, member_of(route, words, block.from), score)
    trigger.bytes = trigger.bytes + (score and MEMBER_BYTES or -MEMBER_BYTES)
  end

  -- Adds the members that the first listing has and the second lacks, or without a score removes them.
  local function list_difference(route, block, these, those, score)
    if next(these) and not next(those) then set_member(route, block, 'all', score) end
    for state, since in pairs(these) do
      if not those[state] then set_member(route, block, state, score) end
      if since ~= true and since ~= those[state] then
        set_member(route, block, string.format('ended:%s %016d', state, since), score)
      end
    end
  end

  local function write(route, block)
    local listed, due_ms = listing(block), due_of(block)
    list_difference(route, block, listed, block.listed, '0')
    list_difference(route, block, block.listed, listed)
    if due_ms ~= block.listed_due then Writes.member(keys.due, timer_of(route, block.from), due_ms) end
    local packed = block.positions[1]
      and cmsgpack.pack(block.counts, block.since, block.positions, block.lengths, block.indexes, block.details)
    Writes.state(field_of(route, block.from), packed, block.length)
    if not packed and route.tail == block.from then route.tail = 0 end
  end

  -- Returns smaller blocks with the same spans, of which the first takes its place.
  local function divide(route, block)
    local pieces, size = {}, math.ceil(#block.positions / math.ceil(#block.positions / TAIL_SPANS))
    for i, position in ipairs(block.positions) do
      if (i - 1) % size == 0 then
        local is_first = i == 1
        pieces[#pieces + 1] = {
          from = is_first and block.from or position, length = is_first and block.length or 0,
          listed = is_first and block.listed or {}, listed_due = is_first and block.listed_due or nil,
          counts = {}, since = {}, positions = {}, lengths = {}, indexes = {}, details = {},
        }
      end
      local piece, details, state = pieces[#pieces], block.details[i], Spans.state_of(block.details[i])
      insert(piece, #piece.positions + 1, position, block.lengths[i], block.indexes[i], details)
      add_to(piece.counts, state, block.lengths[i])
      note_time(piece, state, Spans.time_in(details))
    end
    if route.tail == block.from then route.tail = pieces[#pieces].from end
    return pieces
  end

  -- The index lacks the runs that this call has queued, which `Ranks.note` knows of. Nil if some are on shelves.
  local function first_queued(route)
    local position = END_OF_TIME
    for state in pairs(IS_QUEUED) do
      if route.shelving and route.shelving.counts[state] then return nil end
      local first = route.counts[state] and Blocks.first(route, state)
      position = math.min(position, first and first.position or position)
    end
    return position < END_OF_TIME and position or route.queued_from
  end

  Writes.before_commit(function()
    for _, route in pairs(trigger.loaded_routes) do
      if Ranks.wants_first_queued(route) then route.first_queued = first_queued(route) end
      for _, block in pairs(route.blocks) do
        if block.listed then
          for _, piece in ipairs(#block.positions > MAX_SPANS and divide(route, block) or { block }) do write(route, piece) end
        end
      end
    end
  end)
end
