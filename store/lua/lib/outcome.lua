-- Ends a waiting callback, and brings the outcome to whatever it is bound to.
--@include arrival

-- `call` is the stored form of a request, or nil if none came.
local function start_outcome_run(trigger, callback, call)
  call = call or { nonce = callback.origin, record = get_part(callback.key, 'silent_run'), head = '' }
  local position = next_position(trigger)
  local entry = {
    position = position, nonce = call.nonce, shared = call.head ~= '' and position or 0, record = call.record,
    dedupe_key = '', order_key = '',
  }
  share_request(trigger, entry.shared, call.head, call.body, 1)
  add_run(trigger, entry, function(run)
    callback.position, callback.tag, callback.stage, run.resumes = position, run.tag, 'awaited', true
    set_callbacks(trigger, run, { callback })
    enqueue(trigger, run)
  end)
  redis.call('ZADD', keys.recent, position, trigger.id)
end

local function end_callback(trigger, callback, state, call)
  if callback.binding == 'queue' then
    start_outcome_run(trigger, callback, call)
  elseif callback.binding == 'run' then
    local run = load_progress(callback.position)
    if run and run.state == 'suspended' then transition(trigger, run, 'queued') end
  end
  close_callback(trigger, callback, state)
end
