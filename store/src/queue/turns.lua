-- The turn order: routes that may have work, sorted by queue, namespace and time of joining.
-- A route joins as it gains work, and leaves only when a lease finds none, or sets a timer to come back; so it is never
-- forgotten.
--@include routes

local Turns = {}

function Turns.leave(route)
  if route.turn == '' then return end
  Writes.member(keys.rota, route.turn)
  route.turn, route.is_changed = '', true
end

function Turns.go_to_back(route)
  Turns.leave(route)
  route.turn = string.format('%s %s %d %s %d', route.queue, trigger.namespace, now_us, trigger.id, route.serial)
  route.is_changed = true
  Writes.member(keys.rota, route.turn, '0')
end

function Turns.join(route)
  if route.turn ~= '' or route.is_paused or route.is_dropped or (route.held_ms or 0) > now_ms then return end
  Turns.go_to_back(route)
  redis.call('SPUBLISH', keys.wake, route.turn)
end

function Turns.hold(route, until_ms)
  Turns.leave(route)
  route.held_ms, route.is_changed = until_ms, true
  Writes.member(keys.due, string.format('%s:hold:%d', trigger.id, route.serial), until_ms)
end

-- Has the route's throttled runs queued again, from this position on.
function Turns.unpark_from(route, position)
  Writes.member(keys.due, string.format('%s:unpark:%d:%d', trigger.id, route.serial, position), now_ms)
end
