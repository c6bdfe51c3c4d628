-- Starts new runs as their plan says. A plan is what `plan.rs` gives:
--   state, reason  they may have been filtered, or have failed, as they arrived
--   order_key
--   timing         '', or a packed table that may have `delay_ms` or `until_ms`, `throttle_key`, `group_key`, `first_us`
--   is_backfill
--@include failure
--@include grouping

local Arrival = {}

-- Gives a run its delay and its throttle's key. Returns all of its timing.
function Arrival.set_timing(run, packed)
  local timing = cmsgpack.unpack(packed)
  -- The last of a span arrived last.
  local arrived_ms = math.ceil((run.position + run.count - 1) / 1000)
  run.not_before = timing.delay_ms and arrived_ms + timing.delay_ms or timing.until_ms or nil
  run.throttle_key = timing.throttle_key or nil
  return timing
end

-- `place` is as for `Runs.add`, and `size_at` gives the size of the payload at a position.
function Arrival.add(route, run, plan, is_tight, place, size_at)
  run.order_key = plan.order_key
  if plan.reason ~= '' then Failures.note(route, run, plan.reason, is_tight) end
  local timing = plan.timing ~= '' and Arrival.set_timing(run, plan.timing)
  if not timing or not timing.group_key then
    Runs.add(route, run, plan.state, place)
  elseif route.batch then
    -- Old events are batched apart from new ones, or either could be carried past the others.
    Grouping.batch(route, run, timing.group_key .. (plan.is_backfill and ':old' or ''), size_at, place)
  else
    Grouping.debounce(route, run, timing.group_key, timing.first_us, place)
  end
end
