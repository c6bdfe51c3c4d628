#!lua flags=no-writes
-- Arguments: a cursor of the trigger's state. Returns the next cursor, and the packs of the segments and shelves on the way.
--@include trigger

local FIELDS_PER_CALL = 250

if not Trigger.load() or not trigger.archived_to then return { 0, {} } end
local cursor, fields = unpack(redis.call('HSCAN', keys.state, ARGV[1], 'COUNT', FIELDS_PER_CALL))
local packs = {}
for i = 1, #fields, 2 do
  if string.match(fields[i], '^pack:%d+$') or string.match(fields[i], '^shelf:%d+:%d+$') then
    packs[#packs + 1] = cmsgpack.unpack(fields[i + 1]).pack
  end
end
return { cursor, packs }
