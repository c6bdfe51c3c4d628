#!lua flags=allow-oom
-- Releases the leases of a round whose reply was lost or unconfirmed, so that they spend no attempt.
-- Arguments: lease secret, the member of the index to look on from or ''. Returns the next such member, or false.
--@include transition

local COUNT = 500

local trigger = load_trigger()
if not trigger then return false end
local members = redis.call('ZRANGE', keys.index, ARGV[2] == '' and '[running:' or '(' .. ARGV[2], '(running;',
  'BYLEX', 'LIMIT', 0, COUNT)
for _, member in ipairs(members) do
  local run = load_progress(position_of(member))
  if run and run.state == 'running' and run.token == ARGV[1] then release(trigger, run) end
end
save_runs(trigger)
return members[COUNT] or false
