-- A callback is a small record among the parts of its trigger, with larger parts under the same key.
--   state     'waiting', 'called', 'timed-out' or 'cancelled'
--   binding   'run', 'queue' or 'none'
--   position  of its run, or 0. A run lists its callbacks' keys in its part `callbacks`
--   stage     'new' until its run suspends, 'awaited' until a lease shows its outcome, and then 'seen';
--             'removed' when only this record is left
--   origin    a digest of the request that created it
--   digest    of the body that won
--@include parts
--@include sizes

local CALLBACK_PARTS = {
  'settings', 'state', 'silent_run', 'refusal',
  'call', 'call_head', 'call_body', 'late', 'late_head', 'late_body',
}

local function load_callback(key)
  local packed = get_part(key, 'callback')
  if not packed then return nil end
  local callback = { key = key }
  callback.state, callback.name, callback.binding, callback.stage, callback.created_ms, callback.deadline_ms,
    callback.ended_ms, callback.position, callback.tag, callback.origin, callback.digest,
    callback.body_size = cmsgpack.unpack(packed)
  return callback
end

local function save_callback(trigger, callback)
  replace_part(trigger, callback.key, 'callback', cmsgpack.pack(callback.state, callback.name, callback.binding,
    callback.stage, callback.created_ms, callback.deadline_ms, callback.ended_ms, callback.position, callback.tag,
    callback.origin, callback.digest, callback.body_size))
end

-- What `Callback::from_row` reads.
local function callback_row(callback)
  return {
    callback.key, callback.state, callback.name, callback.binding, callback.created_ms, callback.deadline_ms,
    callback.ended_ms, callback.position, callback.tag, callback.body_size,
  }
end

-- One is `replaced` if a later one has its name.
local function callbacks_of(run)
  local callbacks, latest = {}, {}
  for key in string.gmatch(run.has_callbacks and get_part(run.position, 'callbacks') or '', '%S+') do
    callbacks[#callbacks + 1] = load_callback(key)
  end
  for _, callback in ipairs(callbacks) do
    if latest[callback.name] then latest[callback.name].replaced = true end
    latest[callback.name] = callback
  end
  return callbacks
end

local function set_callbacks(trigger, run, callbacks)
  local list = {}
  for i, callback in ipairs(callbacks) do list[i] = callback.key end
  replace_part(trigger, run.position, 'callbacks', table.concat(list, ' '))
  run.has_callbacks = true
end

local function callback_timer(trigger_id, key)
  return trigger_id .. ':callback:' .. key
end

local function waiting_member(trigger, key)
  return trigger.namespace .. ' ' .. trigger.id .. ' ' .. key
end

-- Ends it, and tells only those who wait for it by its id.
local function close_callback(trigger, callback, state)
  callback.state, callback.ended_ms = state, now_ms
  save_callback(trigger, callback)
  redis.call('ZREM', keys.callbacks, waiting_member(trigger, callback.key))
  if callback.binding == 'none' then
    redis.call('ZADD', keys.timers, now_ms + trigger.keep_ms, callback_timer(trigger.id, callback.key))
  else
    redis.call('ZREM', keys.timers, callback_timer(trigger.id, callback.key))
  end
  redis.call('SPUBLISH', keys.ended, trigger.id .. ':' .. callback.key)
end

local function erase_callback(trigger, key)
  for _, name in ipairs(CALLBACK_PARTS) do drop_part(trigger, key, name) end
  drop_part(trigger, key, 'callback')
  trigger.bytes = trigger.bytes - CALLBACK_BYTES
  redis.call('ZREM', keys.timers, callback_timer(trigger.id, key))
end

-- Its record stays until its deadline: before that, a missing one means that Redis has lost it.
local function remove_callback(trigger, callback)
  if callback.state == 'waiting' then close_callback(trigger, callback, 'cancelled') end
  if callback.deadline_ms <= now_ms then return erase_callback(trigger, callback.key) end
  callback.stage = 'removed'
  redis.call('ZADD', keys.timers, callback.deadline_ms, callback_timer(trigger.id, callback.key))
  save_callback(trigger, callback)
  for _, name in ipairs(CALLBACK_PARTS) do drop_part(trigger, callback.key, name) end
end
