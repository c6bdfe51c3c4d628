#!lua flags=allow-oom
-- Creates or replaces a trigger, if nobody else has changed it.
-- Arguments: id, the revision to replace or '', the new revision, sealed record, digest of the current URL token,
--   the serials of its credentials, then its settings: four texts, and numbers.
-- Returns 'stored', 'conflict', 'no_marker', or the id of the key to seal it with.
--@include sealing
--@include sizes
--@include sweep_timer
--@include trigger
--@include turns

local id, expected, revision, record, token_digest, serials, namespace, name = unpack(ARGV, 1, 8)
if redis.call('EXISTS', keys.marker) == 0 then return 'no_marker' end
local before = load_trigger()
local current = before and before.revision or ''
if current == revision then return 'stored' end
-- A hidden trigger's id comes from its name, so it returns when its namespace is made again.
local is_buried = redis.call('HGET', keys.triggers, id) == '' and string.sub(name, 1, 1) ~= '_'
if current ~= expected or is_buried then return 'conflict' end
local sealing_key = other_sealing_key(record)
if sealing_key then return sealing_key end

-- Tokens stay for good: one whose trigger no longer holds it is known to be retired, not lost.
redis.call('HSET', keys.tokens, token_digest, id)
redis.call('ZADD', keys.members, 0, namespace .. ' ' .. id)
local growth = #record - redis.call('HSTRLEN', keys.triggers, id) + (before and 0 or TRIGGER_BYTES)
redis.call('HINCRBY', keys.usage, namespace, growth)
redis.call('HSET', keys.triggers, id, record)
local settings = { id, revision, unpack(ARGV, 7, 10) }
for i = 11, #ARGV do settings[#settings + 1] = tonumber(ARGV[i]) end
redis.call('HSET', keys.trigger, 'revision', revision, 'settings', cmsgpack.pack(unpack(settings)))
if not before then return 'stored' end

for _, field in ipairs(redis.call('HKEYS', keys.trigger)) do
  local serial = string.match(field, '^used:(%d+)$')
  if serial and not string.find(' ' .. serials .. ' ', ' ' .. serial .. ' ', 1, true) then
    redis.call('HDEL', keys.trigger, field)
  end
end

local trigger = load_trigger()
if trigger.paused == 1 or trigger.queue ~= before.queue then leave_turns(trigger) end
if trigger.last > 0 then
  join_turns(trigger)
  sweep_by(trigger, now_ms)
end
return 'stored'
