-- Decides which deliveries of a batch are stored. A batch is what `portion.rs` packs; its events are numbered from 1.
--@include claims
--@include dedupe
--@include frames
--@include quota
--@include routes
--@include signatures

local Intake = {}
do
  local SINGLE = { count = 1, key = '', alias = '', signature = '' }
  local NONE = {}
  local READS_AT_ONCE = 1000
  local namespace_rooms = {}
  -- About the current batch. `known` has what the hash of ids has, or will have, for each digest.
  local batch, memory, known, allowance, places

  local function read_ids(digests)
    for from = 1, #digests, READS_AT_ONCE do
      local to = math.min(from + READS_AT_ONCE - 1, #digests)
      for i, stored in ipairs(redis.call('HMGET', keys.dedupe, unpack(digests, from, to))) do
        if stored then known[digests[from + i - 1]] = stored end
      end
    end
  end

  -- A token bucket, which is full when it is new.
  local function read_allowance()
    if not batch.from_sender or batch.is_spooled or trigger.rate == 0 then return nil end
    local bucket = Writes.read_state('bucket')
    if not bucket then return trigger.burst end
    local left, left_us = struct.unpack('>dd', bucket)
    return math.min(trigger.burst, left + math.max(now_us - left_us, 0) * trigger.rate / 1e6)
  end

  -- By route, how many more deliveries its `queueSize` allows; nil if no route of the batch has one.
  local function read_places()
    local found
    for _, serial in ipairs(batch.from_sender and batch.routes or NONE) do
      local route = Routes.get(serial)
      if route.queue_size > 0 then
        found = found or {}
        found[serial] = route.queue_size - route.open
      end
    end
    return found
  end

  local function recalled(digest, delivery)
    local claim = delivery.claims and delivery.claims[digest]
    return known[digest] or claim ~= '' and claim or nil
  end

  -- A readmitted request also repeats an id whose window has ended since it arrived.
  local function repeated(digest, delivery)
    local stored = recalled(digest, delivery)
    if stored and trigger.dedupe_ms > 0 and Ids.expiry_ms((Ids.unpack(stored))) > (delivery.arrived_ms or now_ms) then return stored end
  end

  -- Marks the events that repeat an id. Returns how many do, and what the first of them repeats.
  local function skip_repeats(delivery, first, skipped)
    local whole = delivery ~= SINGLE and (repeated(delivery.key, delivery) or recalled(delivery.signature, delivery) or known[delivery.readmitted])
    local count, original, own = 0, whole, batch.repeats_itself and delivery.count > 1 and trigger.dedupe_ms > 0 and {}
    if not (whole or own or delivery.claims or next(known)) then return 0 end
    for event = first, first + delivery.count - 1 do
      local key = batch.digests[event]
      local stored = whole or repeated(key, delivery)
      if stored or own and own[key] then
        count, original, skipped[event] = count + 1, original or stored, true
      elseif own and key ~= '' then
        own[key] = true
      end
    end
    return count, original
  end

  -- Why a readmitted request must stay: it has an id or a signature that it did not claim, and its twin may be forgotten.
  local function doubt(delivery, first, skipped)
    local function is_unclaimed(digest) return digest ~= '' and not delivery.claims[digest] end
    if is_unclaimed(delivery.signature) and (Claims.forgotten_to('signatures') or -1) >= delivery.signed_ms then
      if not delivery.signs_body then return 'unverified' end
      if not delivery.is_forced then return 'too_old' end
    end
    local position = not delivery.is_forced and trigger.dedupe_ms > 0 and Claims.forgotten_to('ids')
    if not position or Ids.expiry_ms(position) <= delivery.arrived_ms then return nil end
    if is_unclaimed(delivery.key) then return 'too_old' end
    for event = first, first + delivery.count - 1 do
      if not skipped[event] and is_unclaimed(batch.digests[event]) then return 'too_old' end
    end
  end

  -- The routes with a `queueSize` in which it would have work.
  local function limited_routes(first, count, skipped)
    local routes = {}
    for event = first, first + count - 1 do
      for _, run in ipairs(not skipped[event] and batch.plans[batch.plan_of[event]] or NONE) do
        if run.state == 'queued' and places[run.route] then routes[run.route] = true end
      end
    end
    return routes
  end

  local function take_room(size)
    memory.room, memory.free, batch.held = memory.room - size, memory.free - size, batch.held + size
    namespace_rooms[trigger.namespace] = namespace_rooms[trigger.namespace] - size
  end

  -- Counts a delivery against the limits, or returns why it is refused.
  local function refusal(delivery, first, size, skipped)
    for _, id in ipairs(delivery.reuses or NONE) do
      if not Frames.get(id) then return 'gone' end
    end
    if size > memory.room or batch.is_incomplete then return 'full' end
    if size > namespace_rooms[trigger.namespace] then return 'namespace_full' end
    if batch.from_sender then
      if allowance and allowance < 1 then return 'rate_limited', math.ceil((1 - allowance) * 1000 / trigger.rate) end
      local routes = places and limited_routes(first, delivery.count, skipped)
      for serial in pairs(routes or NONE) do
        if places[serial] <= 0 then return 'queue_full', serial end
      end
      if size > memory.free and batch.held + size > memory.share then return 'over_share' end
      for serial in pairs(routes or NONE) do places[serial] = places[serial] - 1 end
      batch.accepted, allowance = batch.accepted + 1, allowance and allowance - 1
    end
    take_room(size)
  end

  local function mark(digest, stored)
    if digest == '' then return end
    local ids = batch.new_ids
    if not known[digest] then batch.id_bytes = batch.id_bytes + DEDUPE_BYTES end
    known[digest], ids[#ids + 1], ids[#ids + 2] = stored, digest, stored
  end

  local function mark_all(delivery, first, skipped)
    local digests, aliases, tags = batch.digests, batch.aliases, batch.tags
    if delivery.key ~= '' then
      local stored = Ids.pack(batch.base + first, tags[first])
      mark(delivery.key, stored)
      mark(delivery.alias, stored)
    end
    for event = first, first + delivery.count - 1 do
      if delivery.count > 1 then batch.split_of[event] = batch.base + first end
      if digests[event] ~= '' and not skipped[event] then
        local stored = Ids.pack(batch.base + event, tags[event])
        mark(digests[event], stored)
        if aliases[1] then mark(aliases[event], stored) end
      end
    end
  end

  local function mark_signed(digest, delivery, first, original)
    known[digest] = original or delivery.count > 0 and Ids.pack(batch.base + first, batch.tags[first]) or Ids.pack(0, '---')
    batch.signed[#batch.signed + 1] = { digest, delivery.lapses_ms, known[digest] }
  end

  -- Returns nothing if all of it is to be stored. Else its outcome, a number, its repeats, and what the first repeats.
  local function judge(delivery, first, size, skipped)
    if delivery.kept_as then delivery.claims = Claims.of(delivery.kept_as) end
    local repeats, original = skip_repeats(delivery, first, skipped)
    local outcome, number = repeats > 0 and repeats == delivery.count and 'duplicate', 0
    outcome = outcome or delivery.claims and doubt(delivery, first, skipped)
    if not outcome then
      if batch.hold then outcome, number = unpack(batch.hold) else outcome, number = refusal(delivery, first, size, skipped) end
      -- Spooled deliveries keep their order, so none passes one that must wait.
      batch.hold = batch.is_spooled and outcome and { outcome, number }
    end
    if outcome then
      for event = first, first + delivery.count - 1 do skipped[event] = true end
    else
      mark_all(delivery, first, skipped)
    end
    -- A duplicate's signature too, or a copy of the retry could come back under another id.
    if delivery ~= SINGLE and (not outcome or outcome == 'duplicate') then
      if delivery.signature ~= '' then mark_signed(delivery.signature, delivery, first, outcome and original) end
      if delivery.readmitted then mark_signed(delivery.readmitted, delivery, first, outcome and original) end
    end
    if outcome or repeats > 0 then return outcome or 'stored', number or 0, repeats, original or '' end
  end

  -- The usual batch has only single events with new ids, and meets no limit. That takes one look at all of it.
  local function takes_whole()
    if next(batch.unusual) or next(known) or batch.aliases[1] or not batch.from_sender or batch.is_incomplete
      or allowance or places or batch.repeats_itself then return false end
    local size, ids, count, base, tags = batch.size, batch.new_ids, 0, batch.base, batch.tags
    if size > math.min(memory.room, memory.free, namespace_rooms[trigger.namespace]) then return false end
    for event, digest in ipairs(batch.digests) do
      if digest ~= '' then count, ids[count + 1], ids[count + 2] = count + 2, digest, Ids.pack(base + event, tags[event]) end
    end
    batch.accepted, batch.id_bytes = #batch.digests, DEDUPE_BYTES * count / 2
    take_room(size)
    return true
  end

  -- Fills the batch's `skipped`, `split_of`, `new_ids`, `signed` and `accepted`, and writes nothing. Returns the number
  -- of each delivery that is not stored whole, with what `judge` says of it.
  function Intake.judge(given, given_memory)
    batch, memory, known = given, given_memory, {}
    batch.held = trigger.bytes
    namespace_rooms[trigger.namespace] = namespace_rooms[trigger.namespace] or quota_room(trigger.namespace)
    allowance, places = read_allowance(), read_places()
    if batch.has_ids then read_ids(batch.digests) end
    read_ids(batch.aliases)
    read_ids(batch.other_digests)
    known[''] = nil
    if takes_whole() then return NONE end

    local exceptions, first = {}, 1
    for number, size in ipairs(batch.sizes) do
      local delivery = batch.unusual[number] or SINGLE
      local outcome, detail, repeats, original = judge(delivery, first, size, batch.skipped)
      if outcome then exceptions[#exceptions + 1] = { number, outcome, detail, repeats, original } end
      delivery.first, first = first, first + delivery.count
    end
    batch.bucket = allowance and struct.pack('>dd', allowance, now_us)
    return exceptions
  end
end
