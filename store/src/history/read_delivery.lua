#!lua flags=no-writes
-- The runs that a request or a delivery id started, on every route.
-- Arguments: an id's digest; or '' and the position of the first event. Then most runs for each route.
-- Returns false if the id is unknown. Else the trigger's namespace and name, that position, its tag if the id gave it,
-- the trigger's route if it has only one, rows for the runs that are still there, and those of shelves that may have more.
--@include rows
--@include shelf

local digest, position, tag = ARGV[1], tonumber(ARGV[2]), ''
if digest ~= '' then position, tag = Ids.find(digest) end
if not position or not Trigger.load() then return false end

local rows, shelves, last = {}, {}, position + Deliveries.MAX_EVENTS
local split = Deliveries.get_split(position).routes
for _, route in ipairs(Routes.all()) do
  local wanted = math.min(split[route.serial] and split[route.serial].kept or 1, ARGV[3])
  Blocks.each(route, nil, position, split[route.serial] and last or position, false, function(run)
    if run.position > position and run.split ~= position then return true end
    run.count = math.min(run.count, wanted)
    rows[#rows + 1], wanted = row_of(route, run, true), wanted - run.count
    return wanted == 0
  end)
  Shelves.each(route, 'all', position, last, false, function(shelf) shelves[#shelves + 1] = Shelves.row(route, shelf) end)
end
return { trigger.namespace, trigger.name, position, tag, #trigger.routes == 1 and trigger.routes[1], rows, shelves }
