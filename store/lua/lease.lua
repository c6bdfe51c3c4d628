#!lua flags=allow-oom
-- Leases a trigger's next runs, in order of arrival, and sends it to the back of the turn order.
-- Arguments: the member of the turn order that led here, queue, most runs, term in ms, lease secret.
-- Returns the trigger's namespace and name and a row for each run, or false if it has left this queue.
--@include transition

-- Entries past the cursor that have a progress record, such as runs that were cancelled while they waited.
local MAX_SKIPPED = 128
local MAX_CALLBACKS = 500

local turn, queue, wanted, term_ms, token = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local trigger = load_trigger()
if not trigger or trigger.turn ~= turn then redis.call('ZREM', keys.turns, turn) end
if not trigger or trigger.queue ~= queue or trigger.paused == 1 then return false end

local slots = trigger.max_concurrent > 0 and trigger.max_concurrent - count_in_state('running') or math.huge
wanted = math.max(math.min(wanted, slots), 0)
local rows, skipped, callback_budget = {}, 0, MAX_CALLBACKS

local function show_callbacks(run)
  local shown = {}
  for _, callback in ipairs(callbacks_of(run)) do
    if callback.state ~= 'waiting' and callback.stage == 'awaited' then
      callback.stage = 'seen'
      save_callback(trigger, callback)
    end
    if not callback.replaced then shown[#shown + 1] = callback_row(callback) end
    callback_budget = callback_budget - 1
  end
  return shown
end

local function lease(run, entry)
  if run.just_suspended then run.just_suspended = nil else run.attempt = run.attempt + 1 end
  run.token, run.term_ms, run.started_ms = token, term_ms, now_ms
  transition(trigger, run, 'running', now_ms + math.min(term_ms, trigger.attempt_ms))
  rows[#rows + 1] = row(run, entry, 1, run.resumes and show_callbacks(run))
end

-- Moves the cursor towards `limit`, leasing the runs that have never changed.
local function lease_waiting(limit)
  while #rows < wanted and trigger.cursor < limit and skipped < MAX_SKIPPED do
    local count = math.max(wanted - #rows, skipped)
    local replies = redis.call('XRANGE', keys.runs, digits(trigger.cursor + 1), digits(limit), 'COUNT', count)
    local entries, fields = {}, {}
    for i, reply in ipairs(replies) do
      entries[i] = parse_entry(reply)
      fields[i] = entries[i].field
    end
    read_ahead(fields)
    for _, entry in ipairs(entries) do
      if #rows == wanted then return end
      if load_progress(entry.field) then skipped = skipped + 1 else lease(untouched(entry), entry) end
      trigger.cursor = entry.position
    end
    if #replies < count then trigger.cursor = limit end
  end
end

for _, member in ipairs(first_members('queued', wanted)) do
  lease_waiting(position_of(member))
  if #rows == wanted then break end
  local run = load_progress(field_of(member))
  local entry = run and run.state == 'queued' and load_entry(run.position)
  if entry then lease(run, entry) else redis.call('ZREM', keys.index, member) end
  if callback_budget <= 0 then wanted = #rows end
end
lease_waiting(trigger.last)
flush_runs()

-- At its concurrency limit it leaves the turn order, and the end of a lease brings it back.
local has_more = #rows < slots and (trigger.cursor < trigger.last or #first_members('queued', 1) > 0)
if #rows == 0 and not has_more and trigger.turn == '' then return false end
save_runs(trigger)
if has_more then go_to_back(trigger) else leave_turns(trigger) end
return { trigger.namespace, trigger.name, rows }
