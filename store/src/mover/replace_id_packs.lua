#!lua flags=allow-oom
-- Arguments: how many new packs of delivery ids there are; those; then the ones whose place they take.
-- Returns 0 if another mover has come first.
--@include packs

local new, old = { unpack(ARGV, 2, 1 + ARGV[1]) }, { unpack(ARGV, 2 + ARGV[1]) }
local holds = true
for _, pack in ipairs(old) do holds = holds and redis.call('HEXISTS', keys.id_packs, pack) == 1 end
if not holds or not Packs.claim(unpack(new)) then return Packs.refuse(unpack(new)) end

for _, pack in ipairs(new) do redis.call('HSET', keys.id_packs, pack, digits(now_ms)) end
for _, pack in ipairs(old) do
  redis.call('HDEL', keys.id_packs, pack)
  Packs.drop(pack)
end
Writes.send_late()
return 1
