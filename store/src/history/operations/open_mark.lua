#!lua flags=allow-oom
-- From now on, only an operation's steps with this fence are taken in a trigger. Arguments: the operation's id, the fence.
-- Returns the mark's progress, done and left; or false if there is no such trigger.
--@include marks

if redis.call('HEXISTS', keys.state, 'settings') == 0 then return false end
local _, progress, done, left = Marks.get(ARGV[1])
local mark = { progress or '', done or 0, left or 0 }
redis.call('HSET', keys.state, Marks.field_of(ARGV[1]), cmsgpack.pack(ARGV[2], unpack(mark)))
return mark
