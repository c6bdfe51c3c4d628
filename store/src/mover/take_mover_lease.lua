#!lua flags=allow-oom
-- Makes the caller the partition's mover for a while, unless another is. Nothing but economy rests on that.
-- Arguments: the caller's id, the term in ms, the archive's id. Returns false, or the count of moves and the time.
--@include clock

local caller, term_ms = ARGV[1], tonumber(ARGV[2])
if redis.call('EXISTS', keys.marker) == 0 then return false end
local holder, until_ms, moves = unpack(redis.call('HMGET', keys.mover, 'holder', 'until', 'moves'))
local left_ms = (until_ms or 0) - now_ms
if holder ~= caller and left_ms > 0 then return false end
if left_ms < term_ms / 2 then redis.call('HSET', keys.mover, 'holder', caller, 'until', digits(now_ms + term_ms), 'archive', ARGV[3]) end
return { tonumber(moves) or 0, now_ms }
