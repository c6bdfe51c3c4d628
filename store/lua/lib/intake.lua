-- What the two scripts that store deliveries share: ids, limits, outcomes and the last writes.
-- Their first arguments: revision, the serials of the credentials used, the bytes that Redis has room for, and the
--   most that this trigger may hold.
-- They return false if the revision is not the trigger's. Else an outcome for each delivery, packed in one string:
--   a letter, a number, how many runs were stored, how many repeat an id, the position and tag of a run repeated.
--   'stored' has its first run's position, and 'rate_limited' the ms until there is room. The others are
--   'duplicate', 'queue_full', 'over_share', 'namespace_full', 'full', and 'gone' if what it would reuse is no longer there.
--@include dedupe
--@include entry
--@include quota
--@include tally
--@include traffic
--@include turns

local trigger = load_trigger()
if not trigger or trigger.revision ~= ARGV[1] then return false end

local room, share, last_before = tonumber(ARGV[3]), tonumber(ARGV[4]), trigger.last
local outcomes, accepted, namespace_room = {}, 0, quota_room(trigger)
-- The keys that this call has marked, in order, and what `pack_first_run` makes for each.
local marks, marked = {}, {}

-- A token bucket, which is full when it is new.
local allowance = trigger.rate > 0 and trigger.burst
local bucket = allowance and redis.call('HGET', keys.trigger, 'bucket')
if bucket then
  local left, left_us = struct.unpack('>dd', bucket)
  allowance = math.min(trigger.burst, left + math.max(now_us - left_us, 0) * trigger.rate / 1e6)
end

-- `stored` is what the hash of ids has for the key, if that has been read.
local function repeated_run(key, stored)
  if key == '' or trigger.dedupe_ms == 0 then return nil end
  if stored == nil then stored = redis.call('HGET', keys.dedupe, key) end
  stored = marked[key] or stored
  if not stored then return nil end
  local position, tag = unpack_first_run(stored)
  if dedupe_expiry_ms(trigger, position) > now_ms then return position, tag end
end

local function mark(key, position, nonce)
  if key == '' then return end
  marks[#marks + 1], marked[key] = key, pack_first_run(position, nonce)
end

-- Counts a delivery against the limits, or returns why it is refused.
local function refusal(size, from_sender, has_work)
  if size > room then return 'full' end
  if size > namespace_room then return 'namespace_full' end
  if from_sender then
    if allowance and allowance < 1 then return 'rate_limited', math.ceil((1 - allowance) * 1000 / trigger.rate) end
    if has_work and trigger.queue_size > 0 and trigger.open >= trigger.queue_size then return 'queue_full' end
    if trigger.bytes + size > share then return 'over_share' end
    accepted, allowance = accepted + 1, allowance and allowance - 1
  end
  room, namespace_room = room - size, namespace_room - size
  if has_work then join_turns(trigger) end
end

local function conclude(outcome, number, run_count, repeats, position, tag)
  outcomes[#outcomes + 1] =
    struct.pack('>c1dI4I4dc3', outcome, number or 0, run_count or 0, repeats or 0, position or 0, tag or '---')
end

local function finish()
  local fields, now = {}, digits(now_ms)
  for serial in string.gmatch(ARGV[2], '%d+') do fields[#fields + 1], fields[#fields + 2] = 'used:' .. serial, now end
  if allowance then fields[#fields + 1], fields[#fields + 2] = 'bucket', struct.pack('>dd', allowance, now_us) end
  if trigger.hour ~= this_hour then
    if trigger.accepted_in_hour > 0 then add_traffic('accepted', trigger.hour, trigger.accepted_in_hour) end
    trigger.hour, trigger.accepted_in_hour = this_hour, 0
  end
  trigger.accepted, trigger.accepted_in_hour = trigger.accepted + accepted, trigger.accepted_in_hour + accepted
  if trigger.last > last_before then
    redis.call('ZADD', keys.recent, digits(trigger.last), trigger.id)
    -- Ids go after their runs: an id without its run would swallow the sender's retry.
    remember_ids(trigger, marks, marked)
  end
  save_tally(trigger, unpack(fields))
  return table.concat(outcomes)
end
