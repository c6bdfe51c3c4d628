--@include dedupe
--@include transition

-- Its delivery id stays for the rest of its window.
local function remove_run(trigger, run)
  if IS_UNFINISHED[run.state] then close_run(trigger, run, true) end
  -- The entry goes first: without its progress record it would read as a run that waits.
  redis.call('XDEL', keys.runs, digits(run.position))
  for number = math.max(run.errors - MAX_KEPT_ERRORS, 0) + 1, run.errors do
    drop_part(trigger, run.position, number)
  end
  if run.state == 'succeeded' then drop_part(trigger, run.position, 'result') end
  if run.has_callbacks then
    for _, callback in ipairs(callbacks_of(run)) do remove_callback(trigger, callback) end
    for _, name in ipairs({ 'callbacks', 'state' }) do drop_part(trigger, run.position, name) end
  end
  if run.shared == 0 then
    if run.state == 'succeeded' then drop_part(trigger, run.position, 'reply') end
  else
    drop_part(trigger, run.position, 'item')
    if redis.call('HINCRBY', keys.parts, part_field(run.shared, 'users'), -1) <= 0 then
      for _, name in ipairs({ 'body', 'head', 'reply' }) do drop_part(trigger, run.shared, name) end
      for _, name in ipairs({ 'open', 'wrong', 'users' }) do redis.call('HDEL', keys.parts, part_field(run.shared, name)) end
    end
  end
  if dedupe_expiry_ms(trigger, run.position) <= now_ms then forget_id(trigger, run.dedupe_key, run.position) end
  redis.call('HDEL', keys.progress, digits(run.position))
  leave_index(trigger, run, index_members(run), run.due_ms > 0)
  trigger.bytes = trigger.bytes - run.size - ENTRY_BYTES - (run.indexed and PROGRESS_BYTES or 0)
end
