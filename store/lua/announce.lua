#!lua flags=allow-oom
-- What a dispatcher tells the others. Arguments: its id, the public URL or '' to leave it, for how many ms this
-- holds, and its record. Also forgets dispatchers that have gone silent.
--@include clock

local dispatchers = redis.call('HGETALL', keys.dispatchers)
for i = 1, #dispatchers, 2 do
  if struct.unpack('>d', dispatchers[i + 1]) < now_ms then redis.call('HDEL', keys.dispatchers, dispatchers[i]) end
end
if ARGV[2] ~= '' then redis.call('SET', keys.public_url, ARGV[2]) end
redis.call('HSET', keys.dispatchers, ARGV[1], struct.pack('>d', now_ms + ARGV[3]) .. ARGV[4])
