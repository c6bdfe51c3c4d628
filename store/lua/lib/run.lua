-- Reads runs. A run is its stream entry, which never changes, and from its first change a progress record.
--@include entry
--@include index
--@include parts

-- Parts `1`, `2`… each hold an error, and the attempts in a row that ended in it.
local MAX_KEPT_ERRORS = 100

local NONE = {}

-- By field, the progress that this call has read or changed; false where there is none.
local known_runs = {}

--   field           its position as text
--   resumes         its leases carry its state and callbacks
--   just_suspended  its last lease suspended it, so the next goes on with the same attempt
local function new_run(field, indexed, state, attempt, errors, token, term_ms, started_ms, changed_ms, due_ms, size,
    shared, tag, dedupe_key, order_key, has_callbacks, resumes, just_suspended, has_result)
  local run = {
    field = field, position = tonumber(field), indexed = indexed, state = state, attempt = attempt, errors = errors,
    token = token, term_ms = term_ms, started_ms = started_ms, changed_ms = changed_ms, due_ms = due_ms, size = size,
    shared = shared, tag = tag, dedupe_key = dedupe_key, order_key = order_key,
  }
  -- Flags are left out while they are false, since a table of more than 16 fields takes twice the memory.
  if has_callbacks then run.has_callbacks, run.resumes, run.just_suspended = true, resumes, just_suspended end
  if has_result then run.has_result = true end
  return run
end

local function pack_progress(run)
  return cmsgpack.pack(run.state, run.attempt, run.errors, run.token, run.term_ms, run.started_ms, run.changed_ms,
    run.due_ms, run.size, run.shared, run.tag, run.dedupe_key, run.order_key,
    run.has_callbacks, run.resumes, run.just_suspended, run.has_result)
end

-- Reads the progress of many runs with one command.
local function read_ahead(fields)
  if not fields[1] then return end
  for i, packed in ipairs(redis.call('HMGET', keys.progress, unpack(fields))) do
    local field = fields[i]
    if known_runs[field] == nil then known_runs[field] = packed and new_run(field, true, cmsgpack.unpack(packed)) end
  end
end

-- Takes a position or a field. Returns nil for a run that has never changed, and for one that is gone.
local function load_progress(position)
  local field = type(position) == 'string' and position or digits(position)
  if known_runs[field] == nil then read_ahead({ field }) end
  return known_runs[field] or nil
end

-- The progress of a run that has no record of it yet. It copies all that later changes need from the entry,
-- so that they do not pull the body through Lua.
local function untouched(entry)
  return new_run(entry.field or digits(entry.position), false, 'queued', 0, 0, '', 0, 0, 0, 0, #entry.record,
    entry.shared, string.sub(entry.nonce, 1, TAG_BYTES), entry.dedupe_key, entry.order_key)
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
  local errors = run.errors > 0 and {} or NONE
  for number = math.max(run.errors - error_count, 0) + 1, run.errors do
    errors[#errors + 1] = get_part(run.position, number) or nil
  end
  return {
    run.position, entry.nonce, entry.shared, entry.record,
    shown_state(run.state), run.attempt, run.changed_ms, run.due_ms, errors, callback_rows or NONE,
  }
end
