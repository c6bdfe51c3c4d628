#!lua flags=allow-oom
-- What the holder of an operation has to say. Any call renews its claim.
-- Arguments: id, the claim's token, for how many ms it is to hold, progress or '', results or '', and then '', or
--   'released' to give the claim up, or the state in which the operation ends.
-- Returns its state, or false if the claim has been lost.
--@include operation

local MAX_RESULT_BYTES, MAX_RESULT_STEPS = 2 * 1024 * 1024, 4096

local id, token, term_ms, progress, results, ending = unpack(ARGV)
local operation = Operations.get(id)
if not operation or operation.holder ~= token then return false end

if results ~= '' then
  Operations.trim_results(operation, MAX_RESULT_BYTES - #results, MAX_RESULT_STEPS)
  redis.call('HSET', keys.operations, string.format('%s:%d', id, operation.next), results)
  operation.next, operation.result_bytes = operation.next + 1, operation.result_bytes + #results
end
if progress ~= '' then
  redis.call('HSET', keys.operations, id .. ':progress', progress)
  operation.changed_ms = now_ms
end
if ending ~= '' then operation.holder = '' end
if ending ~= '' and ending ~= 'released' then operation.state, operation.changed_ms, term_ms = ending, now_ms, Operations.RESULTS_KEPT_MS end
Operations.put(operation, now_ms + term_ms)
return operation.state
