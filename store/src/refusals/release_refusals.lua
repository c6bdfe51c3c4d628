#!lua flags=allow-oom
-- Removes kept refusals whose runs have been stored. Arguments: their keys.
--@include refusals

if not Trigger.load() then return end
local count = 0
for _, key in ipairs(ARGV) do
  local entry = redis.call('HGET', keys.refused, key)
  if entry then
    Refusals.remove(entry)
    count = count + 1
  end
end
Refusals.count_as('refusals_readmitted', count)
