#!lua flags=no-writes
-- How some deliveries of a trigger ended, for senders that wait. Arguments: the position of one event of each.
-- Returns for each { 'succeeded', an executor's reply or '' }, { 'failed' }, { 'unfinished' }, or { 'unknown' } if its
-- runs are gone or were filtered out. Of several replies, that of the first route counts.
--@include deliveries
--@include group

local routes = Trigger.load() and (trigger.awaited_route and { Routes.get(trigger.awaited_route) } or Routes.all())
-- Of the current delivery.
local found, reply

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

local function note_runs(event)
  local position, runs = event, {}
  for _, route in ipairs(routes) do
    runs[route] = Blocks.get(route, event)
    if runs[route] and runs[route].split > 0 then position = runs[route].split end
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
end

local endings = {}
for i, event in ipairs(ARGV) do
  found, reply = {}, nil
  if routes then note_runs(tonumber(event)) end
  local ending = found.unfinished and 'unfinished' or found.failed and 'failed' or found.succeeded and 'succeeded' or 'unknown'
  endings[i] = { ending, ending == 'succeeded' and reply or '' }
end
return endings
