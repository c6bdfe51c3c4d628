#!lua
-- Stores deliveries, each whole or not at all. Refused when Redis is full. It takes many triggers of a partition,
-- since starting a script costs more than one delivery.
-- Arguments: the bytes that Redis has room for; those that are `free` before memory is short; the `share` that a trigger
--   may hold once it is; 1 to write nothing; then for each trigger the two parts of its batch, and the frames that were
--   not staged.
-- Returns for each trigger false if it is not at the batch's revision; or the position before that of its first
--   event, and what `Intake.judge` returns; or, if its keys are damaged, the error. That spares the others.
--@include arguments
--@include arrival
--@include intake
--@include marks
--@include shared
--@include traffic

-- About 2,500 runs, which is more than any batch of single deliveries.
local WORK_WORTH_COLLECTING = -1500
local MAX_REPLAYS_BYTES = 100 * 13

local memory = { room = tonumber(take(1)), free = tonumber(take(1)), share = tonumber(take(1)) }
local is_trial = take(1) == '1'

local function is_staged(piece)
  if piece.bytes or is_trial then return true end
  for _, field in ipairs(Frames.fields_of(piece.id, piece.pieces)) do
    if redis.call('HEXISTS', keys.frames, field) == 0 then return false end
  end
  return true
end

local function start(batch, open)
  local size_at = open.plan.timing ~= '' and function(position) return batch.payload_sizes[position - batch.base] end
  Arrival.add(Routes.get(open.plan.route), open.span, open.plan, memory.free <= 0, Blocks.append, size_at)
end

-- Gives each route of a plan these events, as more of its open span where that has the same fate.
local function extend_spans(batch, frame, open, plan, event, count)
  local position, split = batch.base + event, batch.split_of[event] or 0
  for _, run in ipairs(plan) do
    local last = open[run.route]
    if last and last.span.position + last.span.count == position and last.span.split == split and run.order_key == ''
      and last.plan.order_key == '' and last.plan.state == run.state and last.plan.reason == run.reason
      and last.plan.timing == run.timing then
      last.span.count = last.span.count + count
    else
      if last then start(batch, last) end
      open[run.route] = { plan = run, span = Spans.new(position, count, event - frame.first, 1, frame.id, '', split) }
    end
  end
end

local function has_order_key(plan)
  for _, run in ipairs(plan) do
    if run.order_key ~= '' then return true end
  end
end

local function store_frame(batch, frame, attachments)
  local skipped, plan_of, split_of = batch.skipped, batch.plan_of, batch.split_of
  local users, open, is_untidy, event, last = {}, {}, false, frame.first, frame.first + frame.count - 1
  while event <= last do
    local plan, to = batch.plans[plan_of[event]], event
    if skipped[event] then
      is_untidy, plan = true, {}
    elseif not has_order_key(plan) then
      while to < last and plan_of[to + 1] == plan_of[event] and not skipped[to + 1] and split_of[to + 1] == split_of[event] do
        to = to + 1
      end
    end
    extend_spans(batch, frame, open, plan, event, to - event + 1)
    for i = event - frame.first + 1, to - frame.first + 1 do users[i] = #plan end
    event = to + 1
  end
  if not next(open) then return end

  if frame.bytes then redis.call('HSET', keys.frames, frame.id, frame.bytes) end
  for _, id in ipairs(frame.uses) do
    if attachments[id] then Frames.add(id, { 0 }, attachments[id].size, attachments[id].pieces, {}) end
    attachments[id] = nil
  end
  local added = Frames.add(frame.id, users, frame.size, 0, frame.uses)
  if is_untidy then Frames.mark_untidy(added) end
  for _, serial in ipairs(batch.routes) do
    if open[serial] then start(batch, open[serial]) end
  end
end

local function link_replay(batch, delivery)
  local route, original = Runs.find(delivery.replay_of[1], delivery.replay_of[2], '')
  if not original or batch.skipped[delivery.first] then return end
  local owner = Parts.owner(route, original.position)
  local replays = original.has_parts and Parts.get(owner, 'replays') or ''
  for _, run in ipairs(batch.plans[batch.plan_of[delivery.first]]) do
    if original.state == 'filtered' then Frames.note_given(original, run.route) end
    replays = replays .. struct.pack('>Hdc3', run.route, batch.base + delivery.first, batch.tags[delivery.first])
  end
  Parts.set(owner, 'replays', string.sub(replays, -MAX_REPLAYS_BYTES))
  original.has_parts = true
  Blocks.put(route, original)
end

local function count_traffic(batch)
  for _, serial in ipairs(batch.credentials) do Writes.state('used:' .. serial, digits(now_ms)) end
  if batch.bucket then Writes.state('bucket', batch.bucket) end
  if trigger.hour ~= this_hour then
    if trigger.accepted_in_hour > 0 then add_traffic('accepted', trigger.hour, trigger.accepted_in_hour) end
    trigger.hour, trigger.accepted_in_hour = this_hour, 0
  end
  trigger.accepted, trigger.accepted_in_hour = trigger.accepted + batch.accepted, trigger.accepted_in_hour + batch.accepted
end

-- A step of '' belongs to no operation, and only asks that the batch be taken whole.
local function is_marked(batch)
  return batch.step and batch.step ~= ''
end

local function store(batch)
  local attachments = {}
  for _, attachment in ipairs(batch.attachments) do attachments[attachment.id] = attachment end
  for _, frame in ipairs(batch.frames) do store_frame(batch, frame, attachments) end
  for _, delivery in pairs(batch.unusual) do
    if delivery.replay_of then link_replay(batch, delivery) end
  end
  for _, signed in ipairs(batch.signed) do Signatures.schedule(signed[1], signed[2]) end
  if next(trigger.frames) then trigger.last = batch.base + #batch.digests end
  trigger.bytes = trigger.bytes + batch.id_bytes
  IdIndex.add(batch.new_ids, #batch.signed)
  count_traffic(batch)
  if is_marked(batch) then Marks.advance(batch.step, 0, 0) end
  if batch.staged ~= '' then Frames.clear_staged(batch.staged) end
  Writes.commit()
  Ids.remember(batch.new_ids)
  for _, signed in ipairs(batch.signed) do redis.call('HSET', keys.dedupe, signed[1], signed[3]) end
end

local function store_nothing(batch)
  trigger = nil
  if batch.staged ~= '' and not is_trial then Frames.clear_staged(batch.staged) end
  Writes.commit()
end

local function append(batch)
  if not Trigger.load() or trigger.revision ~= batch.revision or is_marked(batch) and not Marks.allows(batch.step) then
    store_nothing(batch)
    return false
  end
  batch.base = math.max(trigger.last, now_us - 1)
  for _, frame in ipairs(batch.frames) do
    local tags = batch.tags
    frame.first, batch.is_incomplete = #tags + 1, batch.is_incomplete or not is_staged(frame)
    for event = frame.first, frame.first + frame.count - 1 do tags[event] = frame.id end
  end
  for _, attachment in ipairs(batch.attachments) do batch.is_incomplete = batch.is_incomplete or not is_staged(attachment) end
  if batch.dedupe_ms then Trigger.follow_window(batch.dedupe_ms) end
  local exceptions = Intake.judge(batch, memory)
  if is_trial then
    Writes.forget()
  elseif batch.step and exceptions[1] then
    -- A step is taken whole or not at all, so that its mark says exactly what has been done.
    store_nothing(batch)
  else
    store(batch)
  end
  return { batch.base, exceptions }
end

-- It has room for what `Intake.judge` adds, since a table that grows is made anew.
local function read_batch(shape, particulars)
  local revision, size, sizes, digests, frames, unusual = cmsgpack.unpack(particulars)
  for _, frame in ipairs(frames) do frame.bytes = frame.is_inline and take(1) end
  return backed_by(shape, {
    revision = revision, size = size, sizes = sizes, digests = digests, frames = frames, unusual = unusual, is_incomplete = false,
    base = 0, tags = {}, skipped = {}, split_of = {}, new_ids = {}, signed = {}, accepted = 0, id_bytes = 0, held = 0,
  })
end

local results = {}
while more_arguments() do
  use_keys_of_trigger(#results + 1)
  local worked, result = pcall(append, read_batch(take(2)))
  if not worked then
    result = tostring(type(result) == 'table' and result.err or result)
    Writes.forget()
  end
  results[#results + 1] = result
end
Tally.flush()
-- Redis 8 counts Lua's garbage against `maxmemory`, and that of a large split is megabytes.
if work_left < WORK_WORTH_COLLECTING then collectgarbage() end
return results
