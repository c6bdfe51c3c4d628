#!lua flags=allow-oom
-- Arguments: key, and an action: 'cancel'; 'withdraw', for one whose URL nobody was given; or 'note' and why a
-- request was refused.
--@include outcome

local key, action = ARGV[1], ARGV[2]
local trigger = load_trigger()
local callback = trigger and load_callback(key)
if not callback or callback.stage == 'removed' then return end

if action == 'note' then
  replace_part(trigger, key, 'refusal', ARGV[3])
elseif callback.state ~= 'waiting' then
  return
elseif action == 'cancel' then
  end_callback(trigger, callback, 'cancelled')
else
  redis.call('ZREM', keys.callbacks, waiting_member(trigger, key))
  erase_callback(trigger, key)
  local run = load_progress(callback.position)
  if run then set_callbacks(trigger, run, callbacks_of(run)) end
end
save_runs(trigger)
