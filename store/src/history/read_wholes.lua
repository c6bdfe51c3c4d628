#!lua flags=no-writes
-- What a list leaves out of some runs of one trigger. Arguments: each run's route, position and tag.
-- Returns the numbers of those that have more, each with its whole row and its result; and of those that are not here.
--@include arguments
--@include rows

local wholes, absent, number = {}, {}, 0
if not Trigger.load() then return { wholes, absent } end
while more_arguments() do
  local route, run = Runs.find(take(3))
  number = number + 1
  if not run then
    absent[#absent + 1] = number
  elseif run.has_parts or run.has_callbacks then
    local callback_rows = {}
    for i, callback in ipairs(Callbacks.of(route, run)) do callback_rows[i] = Callbacks.row(callback) end
    local result = run.has_parts and Parts.get(Parts.owner(route, run.position), 'result')
    wholes[#wholes + 1] = { number, row_of(route, run, true, callback_rows), result or '' }
  end
end
return { wholes, absent }
