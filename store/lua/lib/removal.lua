--@include forgetting
--@include transition

-- Where one id covers all runs of a split, they are counted.
local function is_last_with_its_id(run)
  if run.shared == 0 or run.dedupe_key == '' or not get_part(run.shared, 'id_users') then return true end
  if redis.call('HINCRBY', keys.parts, part_field(run.shared, 'id_users'), -1) > 0 then return false end
  redis.call('HDEL', keys.parts, part_field(run.shared, 'id_users'))
  return true
end

-- Unless `frees_id`, its delivery id stays for the rest of its window.
local function remove_run(trigger, run, frees_id)
  if IS_UNFINISHED[run.state] then close_run(trigger, run, true) end
  local writes = gather_for(run)
  push(writes.removed, run.field)
  leave_index(writes, trigger, run)
  known_runs[run.field] = false
  -- Before its parts: a torn write may then leak them, but cannot count down their users twice.
  flush_if_tied(run)
  for number = math.max(run.errors - MAX_KEPT_ERRORS, 0) + 1, run.errors do
    drop_part(trigger, run.position, number)
  end
  if run.has_result then drop_part(trigger, run.position, 'result') end
  if run.has_callbacks then
    for _, callback in ipairs(callbacks_of(run)) do remove_callback(trigger, callback) end
    for _, name in ipairs({ 'callbacks', 'state' }) do drop_part(trigger, run.position, name) end
  end
  if run.shared == 0 then
    if run.has_result then drop_part(trigger, run.position, 'reply') end
  else
    drop_part(trigger, run.position, 'item')
    if redis.call('HINCRBY', keys.parts, part_field(run.shared, 'users'), -1) <= 0 then
      for _, name in ipairs({ 'body', 'head', 'reply' }) do drop_part(trigger, run.shared, name) end
      for _, name in ipairs({ 'open', 'wrong', 'users' }) do redis.call('HDEL', keys.parts, part_field(run.shared, name)) end
    end
  end
  if is_last_with_its_id(run) and (frees_id or dedupe_expiry_ms(trigger, run.position) <= now_ms) then
    forget_id(trigger, run.dedupe_key, run.position)
  end
  trigger.bytes = trigger.bytes - run.size - ENTRY_BYTES - (run.indexed and PROGRESS_BYTES or 0)
end
