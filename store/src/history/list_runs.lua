#!lua flags=no-writes
-- Lists runs of some triggers, each from one end of a range of positions.
-- Arguments: a route's name or '', a state or 'failing' or '', a queue or '', most runs of each route, the order; then
-- for each trigger the oldest and the newest position. With 'failing', it gives some runs that are not.
-- The order is 'oldest', 'newest', or 'sample', which is like 'newest' but may leave gaps.
-- Returns for each false if there is no such trigger, else its namespace and name, rows in no order, the rows of shelves that have
-- more, and the last position up to which those are complete, or 0 if the range is exhausted.
--@include batches
--@include rows
--@include shelf

local SHELVES_PER_LOOK = 8
-- The looks share them, so that a call takes no longer for many routes than for one.
local SPANS_PER_TRIGGER = 1024
local UNDER_WAY = { 'running', 'throttled', 'queued' }

local name, state, queue, count, backwards = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5] ~= 'oldest'
-- Of the current trigger.
local from, to, found, shelves, reached, spans_left, spans_per_look

-- A span from `Blocks` is a copy already.
local function cut(span, offset, runs)
  span.position, span.index, span.count = span.position + offset, span.index + offset, runs
  return span
end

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
  local wanted, most_found = count, #found + spans_per_look
  Blocks.each(route, indexed_as, from, to, backwards, function(span)
    local taken = math.min(span.count, wanted)
    local run = cut(span, backwards and span.count - taken or 0, taken)
    found[#found + 1], wanted, spans_left = { route, run }, wanted - taken, spans_left - 1
    return (wanted <= 0 or #found == most_found) and stop_at(backwards and run.position or run.position + run.count - 1)
  end)
  look_on_shelves(route, indexed_as)
end

-- How many of its unfinished runs in Redis have failed before, and do not wait out a backoff.
local function count_under_way(route)
  local under_way = -route.spotless
  for stored, runs in pairs(route.counts) do
    if IS_UNFINISHED[stored] and stored ~= 'retrying' then under_way = under_way + runs - (Shelves.count(route, stored) or 0) end
  end
  return under_way
end

-- From the oldest, as those are the likeliest to have been tried.
local function sample_under_way(route, unfound)
  local wanted = count
  local function visit(span)
    local taken = span.failure ~= '' and math.min(span.count, wanted) or 0
    if taken > 0 then found[#found + 1] = { route, cut(span, 0, taken) } end
    unfound, wanted = unfound - taken, wanted - math.max(taken, 1)
    return unfound <= 0 or wanted <= 0
  end
  for _, stored in ipairs(UNDER_WAY) do
    if unfound > 0 and wanted > 0 and route.counts[stored] then Blocks.each(route, stored, from, to, false, visit) end
  end
  if unfound > 0 and wanted <= 0 then reached = math.max(from, 1) end
end

local function look_for_failing(route)
  for _, stored in ipairs({ 'failed', 'retrying' }) do
    if route.counts[stored] then look(route, stored) end
  end
  local unfound, seen = count_under_way(route), 0
  if ARGV[5] == 'sample' then return sample_under_way(route, unfound) end
  local function visit(span)
    if span.failure ~= '' then found[#found + 1], unfound = { route, span }, unfound - span.count end
    seen, spans_left = seen + 1, spans_left - 1
    if unfound <= 0 or seen < spans_per_look then return unfound <= 0 end
    return stop_at(backwards and math.max(span.position, from) or math.min(span.position + span.count - 1, to))
  end
  for _, stored in ipairs(UNDER_WAY) do
    if unfound > 0 and route.counts[stored] then Blocks.each(route, stored, from, to, backwards, visit) end
    seen = 0
  end
end

-- How many of its runs are of the wanted kind, by the stored state to look under, or '' for no single one.
local function wanted_runs(route)
  local counts, wanted = route.counts, {}
  if state == 'failing' then return { [''] = (counts.failed or 0) + (counts.retrying or 0) + math.max(count_under_way(route), 0) } end
  for stored, runs in pairs(counts) do
    if state == '' then wanted[''] = (wanted[''] or 0) + runs elseif shown_state(stored) == state then wanted[stored] = runs end
  end
  return wanted
end

-- Those with the fewest runs come first, and so leave to the others what they do not need.
local function looks_to_take()
  local looks = {}
  for _, route in ipairs(Routes.all()) do
    if (name == '' or name == route.name) and (queue == '' or queue == route.queue) then
      for stored, runs in pairs(wanted_runs(route)) do
        if runs > 0 then looks[#looks + 1] = { route = route, indexed_as = stored ~= '' and stored or nil, runs = runs } end
      end
    end
  end
  table.sort(looks, function(a, b) return a.runs < b.runs end)
  return looks
end

local function list()
  local looks, take_look = looks_to_take(), state == 'failing' and look_for_failing or look
  found, shelves, reached, spans_left = {}, {}, 0, SPANS_PER_TRIGGER
  for i, it in ipairs(looks) do
    spans_per_look = math.ceil(math.max(spans_left / (#looks + 1 - i), SPANS_PER_TRIGGER / #looks))
    take_look(it.route, it.indexed_as)
  end

  local rows, shelf_rows = {}, {}
  work_left = work_left - 2 * #found
  for _, pair in ipairs(found) do
    local route, run = pair[1], pair[2]
    local first, last = math.max(run.position, from), math.min(run.position + run.count - 1, to)
    if first <= last then rows[#rows + 1] = row_of(route, cut(run, first - run.position, last - first + 1), false) end
  end
  for _, pair in ipairs(shelves) do
    if pair[2].first <= to and pair[2].last >= from then shelf_rows[#shelf_rows + 1] = Shelves.row(unpack(pair)) end
  end
  return { trigger.namespace, trigger.name, rows, shelf_rows, reached }
end

return answer_each((#ARGV - 5) / 2, function(number)
  from, to = tonumber(ARGV[4 + 2 * number]), tonumber(ARGV[5 + 2 * number])
  return Trigger.load() and list() or false
end)
