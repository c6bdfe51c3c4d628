#!lua flags=no-writes
-- Lists runs of one trigger, from one end of a range of positions.
-- Arguments: a route's name or '', state or '', the oldest and the newest position, most runs, 1 for newest first.
-- Returns false if there is no such trigger, else its namespace and name, rows in no order, and the last position up to
-- which they are complete, or 0 if the range is exhausted.
--@include rows

local name, state, count, backwards = ARGV[1], ARGV[2], tonumber(ARGV[5]), ARGV[6] == '1'
local from, to = tonumber(ARGV[3]), tonumber(ARGV[4])
if not Trigger.load() then return false end

local found, reached = {}, 0

-- Once it has enough, later looks need go no further than it did.
local function look(route, indexed_as)
  local wanted = count
  Blocks.each(route, indexed_as, from, to, backwards, function(span)
    local taken = math.min(span.count, wanted)
    local run = Spans.slice(span, backwards and span.count - taken or 0, taken)
    found[#found + 1], wanted = { route, run }, wanted - taken
    if wanted > 0 then return false end
    reached = backwards and run.position or run.position + run.count - 1
    if backwards then from = reached else to = reached end
    return true
  end)
end

for _, route in ipairs(Routes.all()) do
  if name == '' or name == route.name then
    if state == '' then look(route) end
    for stored in pairs(route.counts) do
      if shown_state(stored) == state then look(route, stored) end
    end
  end
end

local rows = {}
for _, pair in ipairs(found) do
  local route, run = unpack(pair)
  local first, last = math.max(run.position, from), math.min(run.position + run.count - 1, to)
  if first <= last then rows[#rows + 1] = row_of(route, Spans.slice(run, first - run.position, last - first + 1), false) end
end
return { trigger.namespace, trigger.name, rows, reached }
