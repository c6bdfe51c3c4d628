#!lua
-- Gives a route runs of events that other routes keep, unless it has ever been given them.
-- Arguments: revision, route, the bytes that Redis has room for, 1 to write nothing; then for each event its position,
--   source, index, split and payload's size, and its run's state, order key, reason and timing.
-- Returns how many runs it adds, 'stale', 'full' or 'namespace_full'.
--@include arguments
--@include arrival
--@include frames
--@include quota

local revision, serial, room, is_trial = take(4)
if not Trigger.load() or trigger.revision ~= revision then return 'stale' end
if is_trial ~= '1' and tonumber(room) <= 0 then return 'full' end
if is_trial ~= '1' and quota_room(trigger.namespace) <= 0 then return 'namespace_full' end
local route, added = Routes.get(serial), 0
-- The runs that were last given, which the next may join.
local open

local function start()
  if open then Arrival.add(route, open.span, open.plan, false, Blocks.insert, function() return open.size end) end
end

local function goes_on(run, plan)
  local span, last = open.span, open.plan
  return run.position == span.position + span.count and run.source == span.source and run.index == span.index + span.count
    and run.split == span.split and plan.state == last.state and plan.reason == last.reason
    and plan.order_key .. plan.timing .. last.order_key .. last.timing == '' and Blocks.are_together(route, span.position, run.position)
end

local function give(position, source, index, split, size, plan)
  local run = Spans.new(tonumber(position), 1, index, 1, source, '', tonumber(split))
  if not Frames.may_give(run, route.serial) or Blocks.get(route, run.position) then return end
  added = added + 1
  if is_trial == '1' then return end
  Frames.note_given(run, route.serial)
  Frames.add_run(run)
  if open and goes_on(run, plan) then
    open.span.count = open.span.count + 1
  else
    start()
    open = { span = run, plan = plan, size = size }
  end
end

while more_arguments() do
  local position, source, index, split, size, state, order_key, reason, timing = take(9)
  give(position, source, tonumber(index), split, tonumber(size),
    { state = state, order_key = order_key, reason = reason, timing = timing, is_backfill = true })
end
start()
if is_trial ~= '1' then Trigger.save() end
return added
