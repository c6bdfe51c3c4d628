#!lua flags=allow-oom
-- Arguments: for each namespace its name, and the most bytes that it may hold in this partition or ''.
for i = 1, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', keys.byte_limits, ARGV[i])
  else
    redis.call('HSET', keys.byte_limits, ARGV[i], ARGV[i + 1])
  end
end
