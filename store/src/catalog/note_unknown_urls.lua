#!lua flags=allow-oom
-- Arguments: how many to keep, and the fingerprints of URLs that have just been asked for. It keeps the latest.
--@include clock

for i = 2, #ARGV do redis.call('ZADD', keys.unknown_urls, now_ms, ARGV[i]) end
redis.call('ZREMRANGEBYRANK', keys.unknown_urls, 0, -1 - ARGV[1])
