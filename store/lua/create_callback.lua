#!lua
-- Arguments: key, origin, name, binding, timeout in ms, sealed settings, and then what the binding needs:
--   'run'    the run's position and its lease secret
--   others   the most bytes that the trigger may hold; for 'queue' also the state, and the record of the run that
--            starts if no call comes
-- Returns { outcome, the callback's key }: 'created', 'existed', 'key_taken', 'no_trigger', 'stale', 'too_many', 'full',
-- 'namespace_full'; or { the id of the key to seal its settings with }.
--@include quota
--@include sealing
--@include transition

local MAX_PER_RUN = 100

local key, origin, name, binding, timeout_ms, settings = unpack(ARGV, 1, 6)
local trigger = load_trigger()
if not trigger then return { 'no_trigger', '' } end
local sealing_key = other_sealing_key(settings)
if sealing_key then return { sealing_key, '' } end
local holder = load_callback(key)
if holder then return { holder.origin == origin and holder.stage ~= 'removed' and 'existed' or 'key_taken', key } end

local callback = {
  key = key, state = 'waiting', name = name, binding = binding, stage = 'new', created_ms = now_ms,
  deadline_ms = now_ms + timeout_ms, ended_ms = 0, position = 0, tag = '', origin = origin, digest = '', body_size = 0,
}

local function store()
  put_part(trigger, key, 'settings', settings)
  redis.call('ZADD', keys.timers, callback.deadline_ms, callback_timer(trigger.id, key))
  redis.call('ZADD', keys.callbacks, 0, waiting_member(trigger, key))
  save_callback(trigger, callback)
  trigger.bytes = trigger.bytes + CALLBACK_BYTES
end

local function bind_to(run)
  local siblings, namesake, spare = callbacks_of(run), nil, nil
  for i, sibling in ipairs(siblings) do
    if sibling.name == name then namesake = sibling end
    if not spare and (sibling.replaced or sibling.name == name) then spare = i end
  end
  if namesake and (namesake.state == 'waiting' or namesake.state == 'called') then return 'existed', namesake.key end
  if #siblings >= MAX_PER_RUN and not spare then return 'too_many', '' end
  if overdraft_room(trigger.namespace) <= 0 then return 'namespace_full', '' end

  callback.position, callback.tag = run.position, run.tag
  store()
  if #siblings >= MAX_PER_RUN then remove_callback(trigger, table.remove(siblings, spare)) end
  siblings[#siblings + 1] = callback
  set_callbacks(trigger, run, siblings)
  save_progress(trigger, run)
  return 'created', key
end

local outcome = { 'created', key }
if binding == 'run' then
  local run = load_progress(tonumber(ARGV[7]))
  if not run or run.state ~= 'running' or run.token ~= ARGV[8] then return { 'stale', '' } end
  outcome = { bind_to(run) }
elseif trigger.bytes > tonumber(ARGV[7]) then
  return { 'full', '' }
elseif quota_room(trigger.namespace) <= 0 then
  return { 'namespace_full', '' }
else
  if binding == 'queue' then
    put_part(trigger, key, 'state', ARGV[8])
    put_part(trigger, key, 'silent_run', ARGV[9])
  end
  store()
end
save_runs(trigger)
return outcome
