-- What `Span::from_row` reads.
--@include failure
--@include throttle

-- Why it cannot be leased yet, or ''; and until when at the least, or 0.
local function wait_of(route, run, group)
  local state = run.state
  if state == 'blocked' then return 'order-key', 0 end
  if state == 'waiting' then
    local is_gathering = group and (run.not_before or 0) <= now_ms
    return is_gathering and (group.is_batch and 'batch' or 'debounce') or 'delay', run.due_ms
  end
  if state == 'throttled' then
    return 'throttle', route.throttle and select(2, Throttle.permits(route, run.throttle_key or '')) or 0
  end
  local held_ms = state == 'queued' and (route.held_ms or 0) > now_ms and route.held_ms or 0
  if state == 'queued' and Routes.is_troubled(route.health) then return 'endpoint', held_ms end
  if held_ms > 0 then return 'throttle', held_ms end
  return '', run.due_ms
end

-- With `is_whole`, it has every failure, and its replays.
local function row_of(route, run, is_whole, callback_rows)
  local group = run.group and Groups.get(route, run.group)
  local wait, due_ms = wait_of(route, run, group)
  local holder = run.state == 'blocked' and Runs.holder_for(route, run)
  return cmsgpack.pack(
    route.serial, run.position, run.source, shown_state(run.state), wait,
    group and { group.head, group.tag, group.size } or false, holder and { holder.position, holder.source } or false,
    Failures.rows(route, run, is_whole), callback_rows or false,
    is_whole and run.has_parts and Parts.get(Parts.owner(route, run.position), 'replays') or '',
    run.count, run.index, run.split, route.name, route.queue, Routes.hold(route), run.attempt, run.changed_ms, run.started_ms, due_ms,
    Texts.get(run.style), Texts.get(run.answer or ''), run.order_key)
end
