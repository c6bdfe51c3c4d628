#!lua flags=allow-oom
-- Arguments: id, and 'cancel' or 'resume'. Returns 'changed', 'unchanged' or 'too_many'.
--@include operation

local operation = Operations.get(ARGV[1])
local state = operation and operation.state
if ARGV[2] == 'cancel' and state == 'running' then
  operation.state, operation.changed_ms = 'cancelling', now_ms
  Operations.put(operation)
elseif ARGV[2] == 'resume' and (state == 'failed' or state == 'cancelled') then
  if not Operations.has_room(operation.namespace) then return 'too_many' end
  operation.state, operation.changed_ms = 'running', now_ms
  Operations.put(operation, now_ms)
else
  return 'unchanged'
end
return 'changed'
