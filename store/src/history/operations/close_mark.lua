#!lua flags=allow-oom
-- Removes a mark whose progress has been saved. Arguments: the operation's id, the fence that it must have.
--@include marks

if Marks.get(ARGV[1]) == ARGV[2] then redis.call('HDEL', keys.state, Marks.field_of(ARGV[1])) end
