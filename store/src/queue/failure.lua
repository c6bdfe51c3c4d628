-- Failed attempts. A span has its last, and a run's part `failures` those before it.
--@include transition

local Failures = {}
do
  -- The attempt, its start and length, and the id of its error.
  local FAILURE, FAILURE_BYTES = '>HI6I4c8', 20
  local MAX_KEPT = 100
  local NO_TEXT = string.rep('\0', 8)

  local function text_id(id)
    return id ~= NO_TEXT and id or ''
  end

  function Failures.pack(attempt, started_ms, ended_ms, id)
    -- One that came with the event has no start, and keeps its end in that place.
    local length = started_ms > 0 and math.max(ended_ms - started_ms, 0) or 0
    return struct.pack(FAILURE, attempt, started_ms > 0 and started_ms or ended_ms, math.min(length, 2 ^ 32 - 1), id ~= '' and id or NO_TEXT)
  end

  -- Oldest first.
  local function all_of(route, run)
    return (run.has_parts and Parts.get(Parts.owner(route, run.position), 'failures') or '') .. run.failure
  end

  local function release_texts(failures, users)
    for at = FAILURE_BYTES, #failures, FAILURE_BYTES do Texts.release(text_id(string.sub(failures, at - 7, at)), users) end
    work_left = work_left - #failures / FAILURE_BYTES / 4
  end

  function Failures.release(route, run)
    release_texts(all_of(route, run), run.count)
  end

  function Failures.add_text_ids(route, run, ids)
    local failures = all_of(route, run)
    for at = FAILURE_BYTES, #failures, FAILURE_BYTES do ids[#ids + 1] = text_id(string.sub(failures, at - 7, at)) end
  end

  -- When its last one ended, or nil.
  function Failures.last_ms(run)
    if run.failure == '' then return nil end
    local _, start_ms, length = struct.unpack(FAILURE, run.failure)
    return start_ms + length
  end

  -- When the first of its present attempts failed. A retry by hand starts them anew.
  function Failures.began_ms(route, run)
    local failures, began_ms = all_of(route, run), 0
    for at = #failures - FAILURE_BYTES + 1, 1, -FAILURE_BYTES do
      local attempt, start_ms, length = struct.unpack(FAILURE, failures, at)
      began_ms = start_ms + length
      if attempt <= 1 then break end
    end
    return began_ms
  end

  -- Each is the attempt, its start and end, and its error.
  function Failures.rows(route, run, wants_all)
    local failures, rows = wants_all and all_of(route, run) or run.failure, {}
    for at = 1, #failures, FAILURE_BYTES do
      local attempt, start_ms, length, id = struct.unpack(FAILURE, failures, at)
      rows[#rows + 1] = { attempt, attempt > 0 and start_ms or 0, start_ms + length, Texts.get(text_id(id)) }
    end
    return rows
  end

  -- Where there is no room to spare, the new one takes the place of the last. The span must be put back afterwards,
  -- and unless it has never failed, have one run.
  function Failures.note(route, run, error, is_tight)
    if run.failure ~= '' and is_tight then
      release_texts(run.failure, 1)
    elseif run.failure ~= '' then
      local earlier = all_of(route, run)
      local excess = math.max(#earlier - (MAX_KEPT - 1) * FAILURE_BYTES, 0)
      release_texts(string.sub(earlier, 1, excess), 1)
      Parts.set(Parts.owner(route, run.position), 'failures', string.sub(earlier, excess + 1))
      run.has_parts = true
    end
    run.failure = Failures.pack(run.attempt, run.started_ms, now_ms, Texts.use(error, run.count, is_tight))
  end

  -- Spends the current attempt. Without `delay_ms`, the route's backoff applies. The wait is `least_ms` or more.
  function Failures.retry_or_fail(route, run, delay_ms, least_ms)
    if run.attempt >= route.max_attempts then return Runs.transition(route, run, 'failed') end
    -- The exponent is capped because 0 times infinity is not a number.
    local backoff_ms = math.min(route.backoff_ms * 3 ^ math.min(run.attempt - 1, 64), route.max_backoff_ms)
    local wait_ms = delay_ms or math.floor(backoff_ms * (0.8 + 0.4 * math.random()))
    Runs.transition(route, run, 'retrying', now_ms + math.max(wait_ms, least_ms or 0))
  end

  function Failures.expire(route, span, is_tight)
    local error = span.due_ms >= span.started_ms + route.attempt_ms and 'the attempt ran longer than attemptTimeout'
      or 'the lease expired: the executor neither extended nor settled it'
    local size = span.failure == '' and span.count or 1
    for offset = 0, span.count - 1, size do
      local run = Spans.slice(span, offset, size)
      run.token = ''
      Failures.note(route, run, error, is_tight)
      Failures.retry_or_fail(route, run)
    end
  end
end
