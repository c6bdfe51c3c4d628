-- Reads runs. A run is its stream entry, which never changes, and from its first change a progress record.
--@include clock
--@include parts

local MAX_KEPT_FAILURES = 100

local function parse_entry(reply)
  local fields = reply[2]
  return {
    position = tonumber(string.match(reply[1], '^%d+')),
    nonce = fields[2],
    -- The position under which its request's head and body are kept as parts, or 0 if they are in the record.
    shared = tonumber(fields[4]),
    dedupe_key = fields[6],
    record = fields[8],
  }
end

local function load_entry(position)
  local reply = redis.call('XRANGE', keys.runs, digits(position), digits(position))[1]
  return reply and parse_entry(reply)
end

-- Returns nil for a run that has never changed, and for one that is gone.
local function load_progress(position)
  local packed = redis.call('HGET', keys.progress, digits(position))
  if not packed then return nil end
  local run = { position = position, indexed = true }
  run.state, run.attempt, run.failures, run.token, run.term_ms, run.started_ms, run.changed_ms, run.due_ms,
    run.size, run.shared = cmsgpack.unpack(packed)
  return run
end

local function pack_progress(run)
  return cmsgpack.pack(run.state, run.attempt, run.failures, run.token, run.term_ms, run.started_ms, run.changed_ms,
    run.due_ms, run.size, run.shared)
end

-- The progress of a run that has no record of it yet.
local function untouched(entry)
  return {
    position = entry.position, indexed = false, state = 'queued', attempt = 0, failures = 0, token = '', term_ms = 0,
    started_ms = 0, changed_ms = 0, due_ms = 0, size = #entry.record, shared = entry.shared,
  }
end

-- The run and entry that a run id names. The tag tells it from a lost write that had the same position.
local function find_run(position, tag)
  local entry = load_entry(position)
  if not entry or string.sub(entry.nonce, 1, #tag) ~= tag then return nil end
  return load_progress(position) or untouched(entry), entry
end

-- What `StoredRun::from_row` reads, with the latest `failure_count` failures.
local function row(run, entry, failure_count)
  local failures = {}
  for number = math.max(run.failures - failure_count, 0) + 1, run.failures do
    failures[#failures + 1] = get_part(run.position, number) or nil
  end
  return { run.position, entry.nonce, entry.shared, entry.record, run.state, run.attempt, run.changed_ms, run.due_ms, failures }
end
