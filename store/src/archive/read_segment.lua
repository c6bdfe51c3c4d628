#!lua flags=no-writes
-- Arguments: a position. Returns the first and last position, pack, runs and gifts of its segment; or false.
--@include segments

local segment = Trigger.load() and Segments.at(tonumber(ARGV[1]))
return segment and { segment.first, segment.last, segment.pack, segment.runs, segment.gifts } or false
