-- Reads runs. A run is its stream entry, which never changes, and from its first change a progress record.
--@include clock
--@include index
--@include parts

local TAG_BYTES = 3
-- Parts `1`, `2`… each hold an error, and the attempts in a row that ended in it.
local MAX_KEPT_ERRORS = 100

local function parse_entry(reply)
  local fields = reply[2]
  return {
    position = tonumber(string.match(reply[1], '^%d+')),
    nonce = fields[2],
    -- The position under which its request's head and body are kept as parts, or 0 if they are in the record.
    shared = tonumber(fields[4]),
    dedupe_key = fields[6],
    order_key = fields[8],
    record = fields[10],
  }
end

local function load_entry(position)
  local reply = redis.call('XRANGE', keys.runs, digits(position), digits(position))[1]
  return reply and parse_entry(reply)
end

-- Returns nil for a run that has never changed, and for one that is gone.
--   resumes         its leases carry its state and callbacks
--   just_suspended  its last lease suspended it, so the next goes on with the same attempt
local function load_progress(position)
  local packed = redis.call('HGET', keys.progress, digits(position))
  if not packed then return nil end
  local run = { position = position, indexed = true }
  run.state, run.attempt, run.errors, run.token, run.term_ms, run.started_ms, run.changed_ms, run.due_ms,
    run.size, run.shared, run.tag, run.dedupe_key, run.order_key,
    run.has_callbacks, run.resumes, run.just_suspended = cmsgpack.unpack(packed)
  return run
end

local function pack_progress(run)
  return cmsgpack.pack(run.state, run.attempt, run.errors, run.token, run.term_ms, run.started_ms, run.changed_ms,
    run.due_ms, run.size, run.shared, run.tag, run.dedupe_key, run.order_key,
    run.has_callbacks, run.resumes, run.just_suspended)
end

-- The progress of a run that has no record of it yet. It copies all that later changes need from the entry,
-- so that they do not pull the body through Lua.
local function untouched(entry)
  return {
    position = entry.position, indexed = false, state = 'queued', attempt = 0, errors = 0, token = '', term_ms = 0,
    started_ms = 0, changed_ms = 0, due_ms = 0, size = #entry.record, shared = entry.shared,
    tag = string.sub(entry.nonce, 1, TAG_BYTES), dedupe_key = entry.dedupe_key, order_key = entry.order_key,
    has_callbacks = false, resumes = false, just_suspended = false,
  }
end

-- The run that a run id names. The tag tells it from a lost write that had the same position.
local function find_run(position, tag)
  local run = load_progress(position)
  if not run then
    local entry = load_entry(position)
    run = entry and untouched(entry)
  end
  return run and run.tag == tag and run or nil
end

-- What `Store::run_from_row` reads, with the latest `error_count` errors.
local function row(run, entry, error_count, callback_rows)
  local errors = {}
  for number = math.max(run.errors - error_count, 0) + 1, run.errors do
    errors[#errors + 1] = get_part(run.position, number) or nil
  end
  return {
    run.position, entry.nonce, entry.shared, entry.record,
    shown_state(run.state), run.attempt, run.changed_ms, run.due_ms, errors, callback_rows or {},
  }
end
