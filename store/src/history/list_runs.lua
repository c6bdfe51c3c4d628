#!lua flags=no-writes
-- Lists runs of one trigger, from one end of a range of positions.
-- Arguments: a route's name or '', state or '', the oldest and the newest position, most runs, 1 for newest first.
-- Returns false if there is no such trigger, else its namespace and name, rows in no order, the rows of shelves that have more,
-- and the last position up to which those are complete, or 0 if the range is exhausted.
--@include rows
--@include shelf

local SHELVES_PER_LOOK = 8

local name, state, count, backwards = ARGV[1], ARGV[2], tonumber(ARGV[5]), ARGV[6] == '1'
local from, to = tonumber(ARGV[3]), tonumber(ARGV[4])
if not Trigger.load() then return false end

local found, shelves, reached = {}, {}, 0

-- Once it has enough, later looks need go no further than it did.
local function stop_at(position)
  reached = position
  if backwards then from = reached else to = reached end
  return true
end

local function look_on_shelves(route, indexed_as)
  local wanted, taken = count, 0
  Shelves.each(route, indexed_as or 'all', from, to, backwards, function(shelf)
    if wanted <= 0 or taken == SHELVES_PER_LOOK then return stop_at(backwards and shelf.last + 1 or shelf.first - 1) end
    shelves[#shelves + 1], taken = shelves[shelf] == nil and { route, shelf } or nil, taken + 1
    shelves[shelf] = true
    -- One that lies partly outside may have none of what is wanted.
    for stored, runs in pairs(shelf.first >= from and shelf.last <= to and shelf.counts or {}) do
      if stored == (indexed_as or stored) then wanted = wanted - runs end
    end
  end)
end

local function look(route, indexed_as)
  local wanted = count
  Blocks.each(route, indexed_as, from, to, backwards, function(span)
    local taken = math.min(span.count, wanted)
    local run = Spans.slice(span, backwards and span.count - taken or 0, taken)
    found[#found + 1], wanted = { route, run }, wanted - taken
    return wanted <= 0 and stop_at(backwards and run.position or run.position + run.count - 1)
  end)
  look_on_shelves(route, indexed_as)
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
local shelf_rows = {}
for _, pair in ipairs(shelves) do
  if pair[2].first <= to and pair[2].last >= from then shelf_rows[#shelf_rows + 1] = Shelves.row(unpack(pair)) end
end
return { trigger.namespace, trigger.name, rows, shelf_rows, reached }
