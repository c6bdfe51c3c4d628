#!lua flags=no-writes
-- Arguments: ids. Returns for each the partition's marker, the sealed record ('' if deleted, false if never stored), and figures.
--@include batches
--@include figures

local marker, records = redis.call('GET', keys.marker), redis.call('HMGET', keys.triggers, unpack(ARGV))
return answer_each(#ARGV, function(number)
  return { marker, records[number], Trigger.load() and trigger_figures() or cmsgpack.pack({}, {}, {}) }
end)
