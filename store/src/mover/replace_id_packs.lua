#!lua flags=allow-oom
-- Arguments: a pack of delivery ids or '', then those whose place it takes. Returns 0 if another mover has come first.
--@include packs

local pack = ARGV[1]
for i = 2, #ARGV do
  if redis.call('HEXISTS', keys.id_packs, ARGV[i]) == 0 then return pack ~= '' and Packs.refuse(pack) or 0 end
end
if pack ~= '' then
  if not Packs.claim(pack) then return Packs.refuse(pack) end
  redis.call('HSET', keys.id_packs, pack, digits(now_ms))
end
for i = 2, #ARGV do
  redis.call('HDEL', keys.id_packs, ARGV[i])
  Packs.drop(ARGV[i])
end
Writes.send_late()
return 1
