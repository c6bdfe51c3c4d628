#!lua flags=allow-oom
-- Comes before a pack is written, so that it is removed unless it is recorded in time. Arguments: its name.
--@include clock

-- Also how long a deleted trigger's bytes can outlast a mover that was killed while it wrote them.
local WRITING_MS = 90000

redis.call('ZADD', keys.garbage, now_ms + WRITING_MS, '?' .. ARGV[1])
