#!lua flags=allow-oom
-- Leases a trigger's next runs, in order of arrival, and sends it to the back of the turn order.
-- Arguments: the member of the turn order that led here, queue, most runs, term in ms, lease secret.
-- Returns the trigger's namespace and name and a row for each run, or false if it has left this queue.
--@include transition

local turn, queue, wanted, term_ms, token = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), ARGV[5]
local trigger = load_trigger()
if not trigger or trigger.turn ~= turn then redis.call('ZREM', keys.turns, turn) end
if not trigger or trigger.queue ~= queue or trigger.paused == 1 then return false end

local rows = {}

local function lease(run, entry)
  run.attempt, run.token, run.term_ms, run.started_ms = run.attempt + 1, token, term_ms, now_ms
  transition(trigger, run, 'running', now_ms + math.min(term_ms, trigger.attempt_ms))
  rows[#rows + 1] = row(run, entry, 1)
end

for _, member in ipairs(first_members('queued', wanted)) do
  local run = load_progress(position_of(member))
  local entry = run and run.state == 'queued' and load_entry(run.position)
  if entry then lease(run, entry) else redis.call('ZREM', keys.index, member) end
end

local room = wanted - #rows
if room > 0 and trigger.cursor < trigger.last then
  local entries = redis.call('XRANGE', keys.runs, digits(trigger.cursor + 1), '+', 'COUNT', room)
  for _, reply in ipairs(entries) do
    local entry = parse_entry(reply)
    -- A run that was cancelled while it waited has a record already.
    if not load_progress(entry.position) then lease(untouched(entry), entry) end
    trigger.cursor = entry.position
  end
  if #entries < room then trigger.cursor = math.max(trigger.cursor, trigger.last) end
end

local has_more = trigger.cursor < trigger.last or #first_members('queued', 1) > 0
if #rows == 0 and not has_more and trigger.turn == '' then return false end
save_tally(trigger)
if has_more then go_to_back(trigger) else leave_turns(trigger) end
return { trigger.namespace, trigger.name, rows }
