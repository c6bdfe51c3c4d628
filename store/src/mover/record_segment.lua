#!lua flags=allow-oom
-- Takes frames out of Redis, now that a pack has them.
-- Arguments: that pack; the pack of the last segment if it takes its place, or ''; the pack that lists their delivery ids,
--   or ''; `archived_to` as it was, or 0; their first and last position; how many runs they had; then their ids.
-- Returns 0 if another mover has come first, or they are gone.
--@include arguments
--@include frames

local pack, replaced, ids, archived_to, first, last, packed_runs = take(7)
if not Trigger.load() or (trigger.archived_to or 0) ~= tonumber(archived_to) then return Packs.refuse(pack) end
local tail, frames, runs = replaced ~= '' and Segments.at(trigger.archived_to), {}, 0
while more_arguments() do frames[#frames + 1] = Frames.get((take(1))) end
for _, frame in ipairs(frames) do
  for _, users in ipairs(frame.users) do runs = runs + users end
end
local holds = runs > 0 and (tail and tail.pack or '') == replaced and (ids == '' or redis.call('HEXISTS', keys.id_packs, ids) == 1)
if not holds or not Packs.claim(pack) then return Packs.refuse(pack) end

local segment = tail or Segments.new(tonumber(first))
if tail then Packs.drop(replaced) end
trigger.archived_to = tonumber(last)
Segments.change(segment, { pack = pack, last = trigger.archived_to, runs = segment.runs + runs, packed_runs = segment.packed_runs + packed_runs })
if runs ~= tonumber(packed_runs) then Segments.mark_untidy(segment) end
for _, frame in ipairs(frames) do Frames.move_out(frame, segment) end
Trigger.save()
return 1
