#!lua
-- Stores deliveries for one trigger, each whole or not at all. Refused when Redis is full.
-- Arguments: revision, the serials of the credentials used, the bytes that Redis has room for, and the most that
--   this trigger may hold; then for each delivery
--     nonce, 1 if it comes from a sender, dedupe key, head, body, the position of a head and body to reuse, run count;
--     then for each run: dedupe key, order key, state, the reason for that state, record, item.
--   Keys, heads, bodies and items are '' where there is none or the record holds it.
-- Returns false if the revision is not the trigger's. Else for each delivery:
--   { outcome, a number, how many runs were stored, how many repeat an id, the position and tag of a run repeated }
--   'stored' has its first run's position, and 'rate_limited' the ms until there is room. The others are
--   'duplicate', 'queue_full', 'over_share', 'full', and 'gone' if what it would reuse is no longer there.
--@include arguments
--@include arrival
--@include dedupe
--@include failure

local revision, serials, room, share = take(4)
room, share = tonumber(room), tonumber(share)
local trigger = load_trigger()
if not trigger or trigger.revision ~= revision then return false end

local marks, marked, accepted = {}, {}, 0
-- A token bucket, which is full when it is new.
local allowance = trigger.rate > 0 and math.min(trigger.burst,
  (trigger.allowance or trigger.burst) + math.max(now_us - (trigger.allowance_us or now_us), 0) * trigger.rate / 1e6)

local function repeated_run(key)
  if key == '' or trigger.dedupe_ms == 0 then return nil end
  if marked[key] then return marked[key].position, marked[key].tag end
  local position, tag = first_run_of(key)
  if position and dedupe_expiry_ms(trigger, position) > now_ms then return position, tag end
end

local function mark(key, position, tag)
  if key == '' then return end
  marked[key] = { key = key, position = position, tag = tag }
  marks[#marks + 1] = marked[key]
end

-- Reads a delivery, and keeps the runs whose ids are new.
local function next_delivery()
  local nonce, from_sender, key, head, body, reused, run_count = take(7)
  local delivery = {
    nonce = nonce, from_sender = from_sender == '1', key = key, head = head, body = body, reused = tonumber(reused),
    runs = {}, size = #head + #body, has_work = false, repeats = 0, first_position = 0, first_tag = '',
  }
  local whole_position, whole_tag = repeated_run(key)
  local own_keys = {}
  for _ = 1, tonumber(run_count) do
    local run_key, order_key, state, reason, record, item = take(6)
    local position, tag = whole_position, whole_tag
    if not position then position, tag = repeated_run(run_key) end
    if position and delivery.first_position == 0 then delivery.first_position, delivery.first_tag = position, tag end
    if position or own_keys[run_key] then
      delivery.repeats = delivery.repeats + 1
    else
      if run_key ~= '' and trigger.dedupe_ms > 0 then own_keys[run_key] = true end
      delivery.runs[#delivery.runs + 1] =
        { key = run_key, order_key = order_key, state = state, reason = reason, record = record, item = item }
      delivery.size = delivery.size + #record + #item + ENTRY_BYTES
      delivery.has_work = delivery.has_work or state == 'queued'
    end
  end
  return delivery
end

local function refusal(delivery)
  if delivery.reused > 0 and not get_part(delivery.reused, 'users') then return 'gone' end
  if delivery.size > room then return 'full' end
  if not delivery.from_sender then return nil end
  if allowance and allowance < 1 then return 'rate_limited', math.ceil((1 - allowance) * 1000 / trigger.rate) end
  if delivery.has_work and trigger.queue_size > 0 and trigger.open >= trigger.queue_size then return 'queue_full' end
  if trigger.bytes + delivery.size > share then return 'over_share' end
end

local function store_run(new, entry)
  if new.item ~= '' then put_part(trigger, entry.position, 'item', new.item) end
  -- Where many runs are filtered or blocked, all are indexed now, so that no lease has to look past them.
  if new.state == 'queued' and trigger.indexes_all == 0 then return add_run(trigger, entry) end
  add_run(trigger, entry, function(run)
    if new.reason ~= '' then note_failure(trigger, run, new.reason) end
    if new.state == 'queued' then enqueue(trigger, run) else transition(trigger, run, new.state) end
  end)
end

-- Returns the position of its first run.
local function store(delivery)
  local first, tag = next_position(trigger), string.sub(delivery.nonce, 1, TAG_BYTES)
  local shared = delivery.head ~= '' and first or delivery.reused
  if delivery.has_work then join_turns(trigger) end
  share_request(trigger, shared, delivery.head, delivery.body, #delivery.runs)
  if delivery.key ~= '' and #delivery.runs > 1 then
    redis.call('HSET', keys.parts, part_field(shared, 'id_users'), #delivery.runs)
  end
  mark(delivery.key, first, tag)
  for i, new in ipairs(delivery.runs) do
    store_run(new, {
      position = first + i - 1, nonce = delivery.nonce, shared = shared, record = new.record,
      dedupe_key = new.key ~= '' and new.key or delivery.key, order_key = new.order_key,
    })
    mark(new.key, first + i - 1, tag)
  end
  room = room - delivery.size
  return first
end

local function append(delivery)
  if #delivery.runs == 0 and delivery.repeats > 0 then return 'duplicate' end
  local refused, wait_ms = refusal(delivery)
  if refused then return refused, wait_ms end
  if delivery.from_sender then
    accepted, allowance = accepted + 1, allowance and allowance - 1
  end
  return 'stored', #delivery.runs > 0 and store(delivery) or 0
end

local outcomes, last_before = {}, trigger.last
while more_arguments() do
  local delivery = next_delivery()
  local outcome, number = append(delivery)
  outcomes[#outcomes + 1] =
    { outcome, number or 0, #delivery.runs, delivery.repeats, delivery.first_position, delivery.first_tag }
end

for serial in string.gmatch(serials, '%d+') do redis.call('HSET', keys.trigger, 'used:' .. serial, now_ms) end
if accepted > 0 then redis.call('HINCRBY', keys.counters, 'accepted', accepted) end
if allowance then redis.call('HSET', keys.trigger, 'allowance', allowance, 'allowance_us', digits(now_us)) end
if trigger.last > last_before then
  redis.call('ZADD', keys.recent, trigger.last, trigger.id)
  -- Ids go after their runs: an id without its run would swallow the sender's retry.
  remember_ids(trigger, marks)
  save_tally(trigger)
end
return outcomes
