-- Changes to runs are gathered into one command of each kind, since a command costs more than what it does.
-- They go out in an order of which any start is harmless: additions first, and an entry before its progress
-- record, without which it would read as a run that waits.
local MAX_GATHERED_RUNS = 256

local gathered, gathered_runs

local function send_gathered(command, key, arguments)
  if arguments[1] then redis.call(command, key, unpack(arguments)) end
end

-- Must come before any read of these keys that a change in this call could bear on.
local function flush_runs()
  if not gathered then return end
  send_gathered('ZADD', keys.index, gathered.index)
  send_gathered('ZADD', keys.timers, gathered.timers)
  send_gathered('HSET', keys.progress, gathered.progress)
  send_gathered('XDEL', keys.runs, gathered.removed)
  send_gathered('HDEL', keys.progress, gathered.removed)
  send_gathered('ZREM', keys.index, gathered.old_index)
  send_gathered('ZREM', keys.timers, gathered.old_timers)
  gathered = nil
end

-- Returns the lists of arguments for one change to a run. A second change to it waits until the first is written.
local function gather_for(run)
  if gathered and (gathered_runs[run.field] or gathered.count == MAX_GATHERED_RUNS) then flush_runs() end
  if not gathered then
    gathered = { count = 0, index = {}, timers = {}, progress = {}, removed = {}, old_index = {}, old_timers = {} }
    gathered_runs = {}
  end
  gathered.count, gathered_runs[run.field] = gathered.count + 1, true
  return gathered
end

-- A run that is tied to others has further writes, which must keep their order with its own.
local function flush_if_tied(run)
  if run.shared > 0 or run.order_key ~= '' or run.has_callbacks then flush_runs() end
end

local function push(list, first, second)
  local length = #list
  list[length + 1], list[length + 2] = first, second
end
