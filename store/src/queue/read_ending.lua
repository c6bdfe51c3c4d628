#!lua flags=no-writes
-- How a delivery's runs ended, for a sender that waits. Arguments: the position of one of its events.
-- Returns { 'succeeded', an executor's reply or '' }, { 'failed' }, { 'unfinished' }, or { 'unknown' } if they are
-- gone or were filtered out. Of several replies, that of the first route counts.
--@include deliveries
--@include group

if not Trigger.load() then return { 'unknown', '' } end
local position, routes = tonumber(ARGV[1]), trigger.awaited_route and { Routes.get(trigger.awaited_route) } or Routes.all()
local runs, found, reply = {}, {}, nil
for _, route in ipairs(routes) do
  runs[route] = Blocks.get(route, tonumber(ARGV[1]))
  if runs[route] and runs[route].split > 0 then position = runs[route].split end
end

local function note(route, state, owner)
  found[IS_UNFINISHED[state] and 'unfinished' or state == 'cancelled' and 'failed' or state or ''] = true
  reply = reply or state == 'succeeded' and Parts.get(Parts.owner(route, owner), 'reply')
  if reply == '' then reply = nil end
end

-- A run that was folded into another ends as that one does.
local function note_head(route, member)
  local head = Blocks.get(route, Groups.get(route, member.group).head)
  if head then note(route, head.state, head.split > 0 and head.split or head.position) end
end

local split = Deliveries.get_split(position).routes
for _, route in ipairs(routes) do
  local counts, run = split[route.serial], runs[route]
  if counts then
    note(route, counts.open > 0 and 'queued' or counts.wrong > 0 and 'failed' or counts.worked and 'succeeded', position)
    Blocks.each(route, 'grouped', position, END_OF_TIME, false, function(member)
      if member.split == position then note_head(route, member) end
      return member.split ~= position or found.unfinished
    end)
  elseif run and run.state == 'grouped' then
    note_head(route, run)
  else
    note(route, run and run.state, position)
  end
end
for _, ending in ipairs({ 'unfinished', 'failed', 'succeeded' }) do
  if found[ending] then return { ending, ending == 'succeeded' and reply or '' } end
end
return { 'unknown', '' }
