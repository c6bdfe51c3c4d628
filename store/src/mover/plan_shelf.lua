#!lua flags=no-writes
-- Looks for a route's next shelf, among runs whose events are in the archive.
-- Arguments: route; the position to look from, or '' for after its last shelf; the fewest spans that are worth a shelf;
--   1 if a shelf may come back to be joined with them; and `quiet_ms`, `idle_ms` and `is_pressed` of shelving.lua.
-- Returns false if there is nothing more to look at. Else the position to go on from; the row of a shelf that should come
-- back first, or false; and for a new shelf, or else false: what `record_shelf.lua` needs to choose the same, its
-- contents, and each span's row and result.
--@include rows
--@include shelving

-- Spans that have come to rest among a shelf's, and are worth writing it again for.
local MANY_STRAGGLERS = 64
local FRONT_RUNS, FRONT_SPANS = 8192, 512

local route = Trigger.load() and trigger.archived_to and Routes.get(ARGV[1])
if not route then return false end
local least, may_merge = tonumber(ARGV[3]), ARGV[4] == '1'

local function front()
  local position, runs, spans = 0, 0, 0
  if not route.counts.running then return 0 end
  Blocks.each(route, 'queued', 0, select(2, Shelves.leasable(route)), false, function(run)
    position, runs, spans = run.position, runs + run.count, spans + 1
    return runs >= FRONT_RUNS or spans >= FRONT_SPANS
  end)
  return position
end

local function rows_of(chosen)
  local rows = {}
  for i, run in ipairs(chosen) do
    rows[i] = { row_of(route, run, true), run.has_parts and Parts.get(Parts.owner(route, run.position), 'result') or '' }
  end
  return rows
end

-- A sender that waits gets the first reply again for a duplicate, and the ingress cannot read the archive.
local limit = math.min(trigger.archived_to, trigger.waits and now_us - 1000 * math.max(trigger.dedupe_ms, 600000) or END_OF_TIME)
local newest = ARGV[2] == '' and Shelves.first(route, 'all', 0, END_OF_TIME, true)
local start = Blocks.first(route, nil, tonumber(ARGV[2]) or newest and newest.last + 1 or 0, limit)
if not start then return false end

local from = start.position
local before, after = Shelves.first(route, 'all', 0, from, true), Shelves.first(route, 'all', from)
local is_among = before and before.last >= from
local terms = { now_ms = now_ms, quiet_ms = tonumber(ARGV[5]), idle_ms = tonumber(ARGV[6]), is_pressed = ARGV[7] == '1', front = front() }
local to = math.min(limit, is_among and before.last or after and after.first - 1 or END_OF_TIME)
local chosen, reached = Shelving.choose(route, from, to, terms)
if not chosen[1] then return { reached + 1, false, false } end

local is_enough = #chosen >= (is_among and MANY_STRAGGLERS or least) or reached < to
local joins = is_among or before and before.spans + #chosen <= Shelving.MAX_SPANS / 2 and Packs.size_of(before.pack) < 32768
if is_enough and joins and may_merge and not before.is_damaged then return { reached + 1, Shelves.row(route, before), false } end
if is_among or not is_enough then return { reached + 1, false, false } end
local last, contents = chosen[#chosen], Shelving.contents(route, chosen)
local choice = cmsgpack.pack(route.serial, from, reached, terms, redis.sha1hex(contents))
return { last.position + last.count, false, { choice, contents, rows_of(chosen) } }
