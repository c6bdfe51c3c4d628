#!lua
-- Runs one command on the last of its keys, unless another restore has taken over. Refused when Redis is full.
-- Arguments: the restore's id, the command, and what follows its key. Returns 0 if it did not.
if redis.call('GET', keys.restoring) ~= ARGV[1] then return 0 end
redis.call(ARGV[2], KEYS[#KEYS], unpack(ARGV, 3))
return 1
