#!lua flags=allow-oom
-- Takes, renews or releases one backup's hold. The key lists the ids of all that hold, so a backup that still finds its
-- own knows that the key has been there throughout.
-- Arguments: `take`, `renew` or `release`; the backup's id; the term in ms. Returns 0 if its hold had lapsed.
local action, id, term_ms = ARGV[1], ARGV[2] .. ' ', ARGV[3]
local holders = redis.call('GET', keys.archive_hold) or ''
local first, last = string.find(holders, id, 1, true)
if not first and action ~= 'take' then return 0 end

if first then holders = string.sub(holders, 1, first - 1) .. string.sub(holders, last + 1) end
if action ~= 'release' then holders = holders .. id end
if holders == '' then
  redis.call('DEL', keys.archive_hold)
else
  redis.call('SET', keys.archive_hold, holders, 'PX', term_ms)
end
return 1
