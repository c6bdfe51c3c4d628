-- An operation has its head under its id, and under `id:plan`, `id:progress` and `id:N` what only Rust reads.
--   namespace        or '-' for one that covers all
--   state            running, cancelling, succeeded, failed or cancelled
--   holder           the token of the last claim, or ''
--   first, next      the numbers of its oldest results, and of those to come; `result_bytes` is their size
-- The index lists it as `all * id`, `all namespace id`, and `open namespace id` or `ended namespace id`.
-- Its timer ends its claim; or once it has ended, removes its results and then itself.
--@include clock
--@include prefix

local Operations = { MAX_OPEN = 16, RESULTS_KEPT_MS = 600000, KEPT_MS = 7 * 86400000 }

function Operations.get(id)
  local packed = redis.call('HGET', keys.operations, id)
  return packed and cmsgpack.unpack(packed) or nil
end

function Operations.is_open(operation)
  return operation.state == 'running' or operation.state == 'cancelling'
end

function Operations.has_room(namespace)
  return count_under(keys.operation_index, 'open ' .. namespace) < Operations.MAX_OPEN
end

local function member_of(list, operation)
  return string.format('%s %s %s', list, operation.namespace, operation.id)
end

-- Oldest first.
function Operations.ids(list, namespace, most)
  local ids = first_under(keys.operation_index, list .. ' ' .. namespace, most)
  for i, member in ipairs(ids) do ids[i] = string.match(member, '%S+$') end
  return ids
end

function Operations.put(operation, due_ms)
  local list, other = 'open', 'ended'
  if not Operations.is_open(operation) then list, other = other, list end
  if due_ms then redis.call('ZADD', keys.operation_timers, due_ms, operation.id) end
  redis.call('ZADD', keys.operation_index, 0, 'all * ' .. operation.id, 0, member_of('all', operation), 0, member_of(list, operation))
  redis.call('HSET', keys.operations, operation.id, cmsgpack.pack(operation))
  redis.call('ZREM', keys.operation_index, member_of(other, operation))
end

-- Oldest first, until so many bytes and so many steps' worth are left.
function Operations.trim_results(operation, most_bytes, most_steps)
  while operation.first < operation.next and (operation.result_bytes > most_bytes or operation.next - operation.first > most_steps) do
    local field = string.format('%s:%d', operation.id, operation.first)
    operation.first, operation.result_bytes = operation.first + 1, operation.result_bytes - redis.call('HSTRLEN', keys.operations, field)
    redis.call('HDEL', keys.operations, field)
  end
end

-- It also takes what a torn write has left of one.
function Operations.drop(id, namespace)
  local operation = Operations.get(id) or { id = id, namespace = namespace or '', first = 0, next = 0 }
  Operations.trim_results(operation, 0, 0)
  redis.call('HDEL', keys.operations, id, id .. ':plan', id .. ':progress')
  redis.call('ZREM', keys.operation_index, 'all * ' .. id, member_of('all', operation), member_of('open', operation), member_of('ended', operation))
  redis.call('ZREM', keys.operation_timers, id)
end

-- Returns how many it dropped.
function Operations.drop_some(namespace)
  local ids = Operations.ids('all', namespace, 8)
  for _, id in ipairs(ids) do Operations.drop(id, namespace) end
  return #ids
end
