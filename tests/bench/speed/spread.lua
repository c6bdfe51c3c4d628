-- The commands that store a lone delivery to a trigger, with nothing to decide or to pack.
-- Arguments: the frame; then for each delivery its trigger and an id.
local now, frame = table.concat(redis.call('TIME')), ARGV[1]
for at = 2, #ARGV, 2 do
  local trigger, id = ARGV[at], ARGV[at + 1]
  local state, ids = trigger .. ':state', trigger .. ':dedupe'
  local before = redis.call('HMGET', state, 'settings', 'tally')[2] or ''
  redis.call('HMGET', state, 'route', 'route-tally')
  redis.call('HMGET', ids, id)
  redis.call('HSET', trigger .. ':frames', id, frame)
  redis.call('HGET', state, 'block')
  redis.call('HLEN', ids)
  redis.call('ZADD', 'id_index', 0, id .. trigger)
  redis.call('ZADD', 'recent', now, trigger)
  redis.call('ZADD', 'ranks', 0, 'queued ' .. now .. trigger, 0, 'all ' .. now .. trigger)
  redis.call('HSET', state, 'tally', now, 'route-tally', now, 'block', id, id, now)
  redis.call('ZREM', 'ranks', 'queued ' .. before .. trigger, 'all ' .. before .. trigger)
  redis.call('RPUSH', trigger .. ':dedupe_log', id)
  redis.call('HSET', ids, id, now)
end
