-- The order is a stored format. Users see these three as queued:
--   blocked    behind an earlier run with its order key
--   waiting    for its delay, or for its group to close
--   throttled  in the line of its throttle's key
local STATES = {
  'queued', 'blocked', 'running', 'retrying', 'suspended', 'failed', 'succeeded', 'cancelled', 'filtered', 'waiting',
  'throttled', 'grouped',
}
local IS_QUEUED = { queued = true, blocked = true, waiting = true, throttled = true }
local IS_UNFINISHED = {
  queued = true, blocked = true, waiting = true, throttled = true, running = true, retrying = true, suspended = true,
}
-- A grouped run is kept for as long as its group's head is.
local IS_RETAINED = { succeeded = true, cancelled = true, filtered = true }

local function shown_state(state)
  return IS_QUEUED[state] and 'queued' or state
end
