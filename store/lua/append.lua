#!lua
-- Stores deliveries for one trigger, each whole or not at all. Refused when Redis is full.
-- Arguments: revision, the serials of the credentials used; then for each delivery
--   nonce, dedupe key, head, body, run count; then for each run: dedupe key, record, item.
--   Keys, heads, bodies and items are '' where there is none or the record holds it.
-- Returns false if the revision is not the trigger's, else { outcome, position } for each delivery:
--   'stored' and its first run, or 'duplicate' and the run that it repeats.
--@include arguments
--@include dedupe
--@include parts
--@include tally
--@include turns

local revision, serials = take(2)
local trigger = load_trigger()
if not trigger or trigger.revision ~= revision then return false end

local marks, marked = {}, {}

local function repeated_run(key)
  if key == '' then return nil end
  local position = marked[key] or first_run_of(key)
  if position and dedupe_expiry_ms(trigger, position) > now_ms then return position end
end

local function mark(key, position, nonce)
  if key == '' then return end
  marked[key] = position
  marks[#marks + 1] = { key = key, position = position, tag = string.sub(nonce, 1, TAG_BYTES) }
end

local function append_delivery()
  local nonce, delivery_key, head, body, run_count = take(5)
  local repeated = repeated_run(delivery_key)
  local first = math.max(trigger.last + 1, now_us)
  local shared = head ~= '' and first or 0
  local count, repeated_item = 0, nil

  for _ = 1, tonumber(run_count) do
    local key, record, item = take(3)
    local earlier = repeated or repeated_run(key)
    if earlier then
      repeated_item = repeated_item or earlier
    else
      local position = first + count
      if count == 0 then
        join_turns(trigger)
        mark(delivery_key, position, nonce)
        if shared > 0 then
          put_part(trigger, shared, 'head', head)
          put_part(trigger, shared, 'body', body)
          redis.call('HSET', keys.parts, part_field(shared, 'users'), run_count)
        end
      end
      if item ~= '' then put_part(trigger, position, 'item', item) end
      redis.call('XADD', keys.runs, digits(position) .. '-0',
        'n', nonce, 's', shared, 'd', key ~= '' and key or delivery_key, 'r', record)
      mark(key, position, nonce)
      count = count + 1
      trigger.last, trigger.waiting = position, trigger.waiting + 1
      trigger.bytes = trigger.bytes + #record + ENTRY_BYTES
    end
  end

  if count == 0 and repeated_item then return { 'duplicate', repeated_item } end
  if shared > 0 and count > 0 and repeated_item then
    redis.call('HSET', keys.parts, part_field(shared, 'users'), count)
  end
  return { 'stored', count > 0 and first or 0 }
end

local outcomes = {}
while more_arguments() do outcomes[#outcomes + 1] = append_delivery() end

for serial in string.gmatch(serials, '%d+') do redis.call('HSET', keys.trigger, 'used:' .. serial, now_ms) end
if trigger.last > 0 then redis.call('ZADD', keys.recent, trigger.last, trigger.id) end
-- Ids go after their runs: an id without its run would swallow the sender's retry.
remember_ids(trigger, marks)
save_tally(trigger)
return outcomes
