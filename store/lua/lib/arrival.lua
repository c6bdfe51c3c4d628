-- Puts new runs in a trigger's stream.
--@include transition

-- Keeps a request's head and body apart from its runs, if they are given, and counts those runs as their users.
local function share_request(trigger, shared, head, body, run_count)
  if head ~= '' then
    put_part(trigger, shared, 'head', head)
    put_part(trigger, shared, 'body', body)
  end
  if shared > 0 then redis.call('HINCRBY', keys.parts, part_field(shared, 'users'), run_count) end
  open_runs(trigger, shared, run_count)
end

-- Without `place`, the run waits past the cursor. Else `place` is given its progress, to put it in a state.
local function add_run(trigger, entry, place)
  local follows_cursor = trigger.cursor >= trigger.last
  add_entry(trigger, entry.position, entry.nonce, entry.shared, entry.dedupe_key, entry.order_key, entry.record)
  if not place then return report(entry.position, entry.nonce, 'queued', 0) end
  place(untouched(entry))
  if follows_cursor then trigger.cursor = entry.position end
end
