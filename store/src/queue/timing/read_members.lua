#!lua flags=no-writes
-- The members of the group that a run heads, oldest first. Arguments: its route, position and tag, and '' or where to go on.
-- Returns false if the run is gone. Else rows, and where to go on or ''.
--@include rows

Trigger.load()
local route, head = Runs.find(ARGV[1], ARGV[2], ARGV[3])
if not head then return false end
local rows = {}
local function add(run) rows[#rows + 1] = row_of(route, run, false) end
return { rows, head.group and head.state ~= 'grouped' and Groups.each_member(route, head.group, ARGV[4], add) or '' }
