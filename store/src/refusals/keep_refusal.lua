#!lua
-- Keeps a refused request, unless an identical one is kept, and makes room for it.
-- Arguments: when it arrived by its ingress's clock and how long ago that is, in µs; its entry without that time,
--   its first piece, 1 if Redis has room for it, the digests that it claims.
-- Returns 'kept', 'identical', 'off', 'size' or 'memory', and how many requests were dropped for its trigger's size.
--@include refusals

local MAX_SKEW_US = 5000000

local given_us, waited_us, about, first_piece, fits, claims = unpack(ARGV)
-- The ingress's clock has the order right whatever the way here took, so it counts as far as this one bears it out.
local latest_us = now_us - waited_us
local arrived_us = math.max(math.min(given_us, latest_us), latest_us - MAX_SKEW_US)
local entry = struct.pack('>d', arrived_us) .. about
if not Trigger.load() then return { 'off', 0 } end
local most_bytes, keep_ms = Refusals.limits()
if most_bytes == 0 then return { 'off', 0 } end
if redis.call('HEXISTS', keys.refused, string.sub(about, 1, 7)) == 1 then return { 'identical', 0 } end
local lack = Refusals.size_of(entry) > most_bytes and 'size' or fits ~= '1' and 'memory'
if lack then
  Refusals.count_as('refusals_dropped', 1)
  return { lack, 0 }
end

local timer = Trigger.sweep_timer(trigger.id)
redis.call('ZADD', keys.due, 'LT', math.floor(arrived_us / 1000) + keep_ms, timer)
Refusals.add(entry, first_piece, claims)
local dropped = Refusals.drop(Refusals.bytes() - most_bytes)
if work_left <= 0 then redis.call('ZADD', keys.due, 'LT', now_ms, timer) end
return { 'kept', dropped }
