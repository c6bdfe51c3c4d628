#!lua flags=no-writes
-- Arguments: route, position, tag. Returns the trigger's namespace and name, and the run's row and result; or in their
-- place false, '' and the row of the shelf that may have it. Else false.
--@include rows
--@include shelf

Trigger.load()
local route, run = Runs.find(unpack(ARGV))
if not run then
  route = Routes.get(ARGV[1])
  local shelf = route and Shelves.first(route, 'all', tonumber(ARGV[2]), tonumber(ARGV[2]))
  return shelf and { trigger.namespace, trigger.name, false, '', Shelves.row(route, shelf) } or false
end
local callback_rows = {}
for i, callback in ipairs(Callbacks.of(route, run)) do callback_rows[i] = Callbacks.row(callback) end
local result = run.has_parts and Parts.get(Parts.owner(route, run.position), 'result')
return { trigger.namespace, trigger.name, row_of(route, run, true, callback_rows), result or '', false }
