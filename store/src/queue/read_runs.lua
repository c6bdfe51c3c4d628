#!lua flags=no-writes
-- Arguments: for some runs of one trigger, each one's route, position and tag.
-- Returns false, or the trigger's namespace and name, and for each run its row and result; or in their place false, ''
-- and the row of the shelf that may have it.
--@include arguments
--@include rows
--@include shelf

local function read(serial, position, tag)
  local route, run = Runs.find(serial, position, tag)
  if not run then
    route = Routes.get(serial)
    local shelf = route and Shelves.first(route, 'all', tonumber(position), tonumber(position))
    return { false, '', shelf and Shelves.row(route, shelf) or false }
  end
  local callback_rows = {}
  for i, callback in ipairs(Callbacks.of(route, run)) do callback_rows[i] = Callbacks.row(callback) end
  local result = run.has_parts and Parts.get(Parts.owner(route, run.position), 'result')
  return { row_of(route, run, true, callback_rows), result or '', false }
end

if not Trigger.load() then return false end
local runs = {}
while more_arguments() do runs[#runs + 1] = read(take(3)) end
return { trigger.namespace, trigger.name, runs }
