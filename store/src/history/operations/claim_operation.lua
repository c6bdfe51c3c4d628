#!lua flags=allow-oom
-- Claims an operation that no dispatcher holds, and removes what has been kept long enough of those that have ended.
-- Arguments: a token, the claim's term in ms, 1 if the caller has room for one, and the ids of those that it is at work on.
-- Returns its id, or false.
--@include operation

local is_own = {}
for i = 4, #ARGV do is_own[ARGV[i]] = true end

for _, id in ipairs(redis.call('ZRANGE', keys.operation_timers, '-inf', now_ms, 'BYSCORE', 'LIMIT', 0, 16 + #ARGV)) do
  local operation = Operations.get(id)
  if operation and Operations.is_open(operation) then
    if ARGV[3] == '1' and not is_own[id] then
      operation.holder = ARGV[1]
      Operations.put(operation, now_ms + ARGV[2])
      return id
    end
  elseif operation and now_ms < operation.changed_ms + Operations.KEPT_MS then
    Operations.trim_results(operation, 0, 0)
    Operations.put(operation, operation.changed_ms + Operations.KEPT_MS)
  else
    Operations.drop(id)
  end
end
return false
