#!lua flags=allow-oom
-- Comes before a change to some runs: finds the shelves that may have them, and keeps those runs off others meanwhile.
-- Arguments: 1 for all routes' runs of their deliveries; then each run's route and position. Returns a row for each shelf.
--@include arguments
--@include deliveries
--@include shelf

local is_wide, wanted, rows = take(1) == '1', {}, {}
if not Trigger.load() then return rows end

local function look(route, from, to)
  local found = wanted[route] or { from = from, to = to }
  wanted[route], found.from, found.to = found, math.min(found.from, from), math.max(found.to, to)
  if found.clear_from and found.clear_from <= from and to <= found.clear_to then return end
  -- What is known to need no further look reaches to the next shelf that has not been found.
  found.clear_from, found.clear_to = from, END_OF_TIME
  Shelves.each(route, 'all', from, END_OF_TIME, false, function(shelf)
    if shelf.first > to then
      found.clear_to = shelf.first - 1
      return true
    end
    if not found[shelf] then found[shelf], rows[#rows + 1] = true, Shelves.row(route, shelf) end
  end)
end

local routes, margin = is_wide and Routes.all(), is_wide and Deliveries.MAX_EVENTS or 0
while more_arguments() do
  local serial, position = take(2)
  for _, route in ipairs(routes or { Routes.get(serial) }) do look(route, position - margin, position + margin) end
end
for route, found in pairs(wanted) do Shelves.spare(route, found.from, found.to) end
Trigger.save()
return rows
