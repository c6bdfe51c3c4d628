#!lua flags=allow-oom
-- Ends a segment's tidying. Arguments: trigger id; its first position; its pack, runs and gifts as they were read; and
-- the pack without its dead events, or '' if it has none, or 'later' if that could not be found out.
--@include segments

local id, first, old, runs, gifts, pack = unpack(ARGV)
local segment = Trigger.load() and Segments.at(tonumber(first))
local is_new = pack ~= '' and pack ~= 'later'
local holds = segment and segment.pack == old and segment.gifts == tonumber(gifts) and pack ~= 'later'
if is_new and not (holds and Packs.claim(pack)) then holds = false end
if is_new and not holds then Packs.refuse(pack) end

redis.call('ZREM', keys.tidies, Segments.tidy_timer(id, first))
if not segment then return end
if holds and is_new then Packs.drop(old) end
if holds then Segments.change(segment, { pack = is_new and pack or old, packed_runs = tonumber(runs) }) end
if not holds or segment.runs ~= tonumber(runs) then Segments.mark_untidy(segment) end
Trigger.save()
