#!lua
-- Stores plain deliveries, as most are: from a sender, each one run that just waits. Refused when Redis is full.
-- Arguments: those of `intake`; then for each delivery its nonce, its dedupe key or '', and its record.
--@include intake

local dedupe_keys = {}
for i = 6, #ARGV, 3 do dedupe_keys[#dedupe_keys + 1] = ARGV[i] end

local function append(nonce, key, record, stored)
  local first, tag = repeated_run(key, stored)
  if first then return conclude('duplicate', 0, 0, 1, first, tag) end
  local refused, wait_ms = refusal(#record + ENTRY_BYTES, true, true)
  if refused then return conclude(refused, wait_ms) end

  local position = next_position(trigger)
  add_entry(trigger, position, nonce, 0, key, '', record)
  trigger.open = trigger.open + 1
  report(position, nonce, 'queued', 0)
  mark(key, position, nonce)
  conclude('stored', position, 1)
end

for number, stored in ipairs(redis.call('HMGET', keys.dedupe, unpack(dedupe_keys))) do
  append(ARGV[3 * number + 2], ARGV[3 * number + 3], ARGV[3 * number + 4], stored)
end
return finish()
