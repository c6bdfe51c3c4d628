--@include frames
--@include ungrouping

local function remove_runs(route, run)
  local owner = Parts.owner(route, run.position)
  Blocks.remove(route, run)
  if run.group then Ungrouping.forget(route, run) end
  Runs.give_up_key(route, run, run.state)
  Deliveries.count(route, run, run.state, nil)
  Failures.release(route, run)
  Texts.release(run.style, run.count)
  Texts.release(run.answer or '', run.count)
  Frames.release(run)
  if run.has_parts then
    for _, name in ipairs({ 'result', 'failures', 'replays', run.split == 0 and 'reply' or nil }) do Parts.set(owner, name) end
  end
  if run.has_callbacks then
    for _, callback in ipairs(Callbacks.of(route, run)) do Callbacks.remove(callback) end
    for _, name in ipairs({ 'callbacks', 'state' }) do Parts.set(owner, name) end
  end
  work_left = work_left - (run.has_parts and 3 or 2)
end
