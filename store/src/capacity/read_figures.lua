#!lua flags=no-writes
-- Arguments: ids. Returns each trigger's namespace, name and figures; or false. A deleted one has only symptoms.
--@include batches
--@include figures

local function load_of(id)
  if Trigger.load() then return { trigger.namespace, trigger.name, trigger_figures() } end
  local namespace, name, spells = TurnedAway.read(id)
  return namespace and { namespace, name, cmsgpack.pack({}, {}, Symptoms.of_requests(spells)) } or false
end

return answer_each(#ARGV, function(number) return load_of(ARGV[number]) end)
