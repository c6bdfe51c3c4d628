#!lua
-- Adds a further piece to a kept refusal, if that is still there.
-- Arguments: its key and stamp, the piece's number, its bytes.
local entry = redis.call('HGET', keys.refused, string.sub(ARGV[1], 1, 7))
if entry and string.sub(entry, 9, 8 + #ARGV[1]) == ARGV[1] then
  redis.call('HSET', keys.refused, ARGV[1] .. string.char(ARGV[2]), ARGV[3])
end
