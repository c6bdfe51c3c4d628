#!lua flags=allow-oom
-- Extends or settles leases of one trigger. A repeated settle is 'ok' and changes nothing.
-- Arguments, for each lease: position, lease secret, action, text, delay in ms or ''.
-- Returns { status, end of the lease } for each: 'ok', 'stale' or 'cancelled'.
--@include arguments
--@include transition

local trigger = load_trigger()
local actions = {}

function actions.extend(run)
  set_due(trigger, run, math.min(now_ms + run.term_ms, run.started_ms + trigger.attempt_ms))
end

function actions.complete(run, result)
  if result ~= '' then put_part(trigger, run.position, 'result', result) end
  transition(trigger, run, 'succeeded')
end

function actions.retry(run, error, delay_ms)
  fail_attempt(trigger, run, error, delay_ms)
end

function actions.fail(run, error)
  note_failure(trigger, run, error)
  transition(trigger, run, 'failed')
end

function actions.release(run)
  run.attempt = run.attempt - 1
  transition(trigger, run, 'queued')
end

local function update(position, token, action, text, delay_ms)
  local run = trigger and load_progress(tonumber(position))
  if not run or run.token ~= token then return { 'stale', 0 } end
  if run.state == 'cancelled' then return { 'cancelled', 0 } end
  -- Only a settle leaves its secret on a run that is no longer running.
  if run.state ~= 'running' then return { action == 'extend' and 'stale' or 'ok', 0 } end
  actions[action](run, text, tonumber(delay_ms))
  return { 'ok', action == 'extend' and run.due_ms or 0 }
end

local results = {}
while more_arguments() do results[#results + 1] = update(take(5)) end
if trigger then save_tally(trigger) end
return results
