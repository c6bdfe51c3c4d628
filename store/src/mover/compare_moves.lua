#!lua flags=allow-oom
-- Notices a Redis that is older than its archive. Which of its garbage the newer one went on to need is then unknown,
-- so nothing is removed until an operator has accepted the loss of the newer one.
-- Arguments: the count of moves that the archive has. Returns Redis's, or false while it is behind.
local moves, behind = unpack(redis.call('HMGET', keys.mover, 'moves', 'behind'))
local archived = tonumber(ARGV[1])
moves = tonumber(moves) or 0
if behind == 'accepted' then
  for _, member in ipairs(redis.call('ZRANGE', keys.garbage, 0, -1)) do
    if string.sub(member, 1, 1) == '?' then redis.call('ZREM', keys.garbage, member) end
  end
  redis.call('HSET', keys.mover, 'moves', string.format('%d', math.max(moves, archived)))
  redis.call('HDEL', keys.mover, 'behind')
  return math.max(moves, archived)
end
if not behind and archived > moves then redis.call('HSET', keys.mover, 'behind', 'noticed') end
return not behind and archived <= moves and moves
