#!lua flags=allow-oom
-- Discards members of a group whose head has been discarded, and frees the delivery ids of those that are gone.
-- Arguments: for each its route, position and tag, its delivery id's digests, and the first position of the split whose
--   id that is, or 0.
--@include arguments
--@include discarding

if not Trigger.load() then return end

-- It may have left the group since it was read, or the group may have another head.
local function is_stray(route, run)
  local group = run.state == 'grouped' and run.group and Groups.get(route, run.group)
  if not group or group.go_on then return false end
  local head = Blocks.get(route, group.head)
  return not (head and head.group == group.id)
end

while more_arguments() do
  local serial, position, tag, digests, split = take(5)
  local route, run = Runs.find(serial, position, tag)
  if run and is_stray(route, run) then Discarding.remove(route, run) end
  Discarding.free_id(tonumber(position), digests, tonumber(split))
end
Trigger.save()
