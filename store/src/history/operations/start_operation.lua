#!lua flags=allow-oom
-- Stores a new operation. It works when Redis is full, since a discard makes room.
-- Arguments: id, namespace or '-', plan. Returns 'started', 'too_many' or 'no_namespace'.
--@include namespace
--@include operation

local MAX_ENDED, MAX_ENDED_WITH_RESULTS = 100, 8

local id, namespace = ARGV[1], ARGV[2]
if Operations.get(id) then return 'started' end
if namespace ~= '-' and not is_open(namespace) then return 'no_namespace' end
if not Operations.has_room(namespace) then return 'too_many' end

local ended, with_results = Operations.ids('ended', namespace, 2 * MAX_ENDED), 0
for i = #ended, 1, -1 do
  local old = Operations.get(ended[i])
  if not old or #ended - i >= MAX_ENDED then
    Operations.drop(ended[i], namespace)
  elseif old.first < old.next then
    with_results = with_results + 1
    if with_results > MAX_ENDED_WITH_RESULTS then
      Operations.trim_results(old, 0, 0)
      Operations.put(old)
    end
  end
end

redis.call('ZADD', keys.operation_timers, now_ms, id)
redis.call('HSET', keys.operations, id .. ':plan', ARGV[3])
Operations.put({ id = id, namespace = namespace, state = 'running', holder = '', changed_ms = now_ms, first = 0, next = 0, result_bytes = 0 })
return 'started'
