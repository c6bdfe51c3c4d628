#!lua flags=no-writes
-- Arguments: id. Returns its namespace, state, time of change, plan and progress, and the numbers of its oldest results
-- and of those to come; or false.
--@include operation

local id = ARGV[1]
local it = Operations.get(id)
if not it then return false end
local plan, progress = unpack(redis.call('HMGET', keys.operations, id .. ':plan', id .. ':progress'))
return { it.namespace, it.state, it.changed_ms, plan or '', progress or '', it.first, it.next }
