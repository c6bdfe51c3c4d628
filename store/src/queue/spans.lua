-- A span is some runs of one route that have consecutive positions in one frame, and to which the same has happened.
-- Most of the scripts treat it as they would one run.
--   position, count  of its runs
--   source, index    the frame of its events, and the first one's place in it. A source starts with the runs' tag
--   style            the id of a text
--   split            the first position of its delivery if that has several events, or 0
--   failure          its last one, as failure.lua packs it, or ''
--   resumes          its leases carry its state and callbacks
--   just_suspended   its last lease suspended it, so the next goes on with the same attempt
--   has_parts        it may have a result, a reply, earlier failures or replays
--   fails_alone      see health.lua
--   not_before       when its delay ends, or nil
--   throttle_key     or nil
--   group            the id of the group that it heads or was folded into, or nil
--   answer           the id of a text: what a destination replied to the attempt that succeeded, or NUL and the result of
--                    all its runs; or nil
-- One with an order key, callbacks or parts has a single run.
--@include states

local Spans = {}
do
  -- Added to the number of its state, which is the first byte of its details.
  local HAS_FAILED = 16
  local NUMBERS = {}
  for number, state in ipairs(STATES) do NUMBERS[state] = number end

  -- With only the first seven arguments, it is one that has not changed since it arrived.
  function Spans.new(position, count, index, number, source, style, split, attempt, changed_ms, token, term_ms, started_ms,
      due_ms, order_key, failure, flags, not_before, throttle_key, group, answer)
    local span = {
      position = position, count = count, index = index, state = STATES[number % HAS_FAILED], source = source,
      style = style, split = split, attempt = attempt or 0, changed_ms = changed_ms or 0, token = token or '',
      term_ms = term_ms or 0, started_ms = started_ms or 0, due_ms = due_ms or 0, order_key = order_key or '',
      failure = failure or '',
    }
    -- These are left out while they are false, since a table of more than 16 fields takes twice the memory.
    if flags and flags > 0 then
      span.has_callbacks, span.resumes, span.just_suspended, span.has_parts, span.fails_alone =
        flags % 2 >= 1, flags % 4 >= 2, flags % 8 >= 4, flags % 16 >= 8, flags >= 16
    end
    if not_before or throttle_key or group or answer then
      span.not_before, span.throttle_key, span.group, span.answer = not_before, throttle_key, group, answer
    end
    return span
  end

  -- All but its position, count and index.
  function Spans.pack_details(span)
    local number = NUMBERS[span.state] + (span.failure ~= '' and HAS_FAILED or 0)
    local flags = (span.has_callbacks and 1 or 0) + (span.resumes and 2 or 0) + (span.just_suspended and 4 or 0)
      + (span.has_parts and 8 or 0) + (span.fails_alone and 16 or 0)
    if span.not_before or span.throttle_key or span.group or span.answer then
      return cmsgpack.pack(number, span.source, span.style, span.split, span.attempt, span.changed_ms, span.token,
        span.term_ms, span.started_ms, span.due_ms, span.order_key, span.failure, flags, span.not_before,
        span.throttle_key, span.group, span.answer)
    end
    if span.changed_ms == 0 and span.order_key == '' and flags == 0 then
      return cmsgpack.pack(number, span.source, span.style, span.split)
    end
    return cmsgpack.pack(number, span.source, span.style, span.split, span.attempt, span.changed_ms, span.token,
      span.term_ms, span.started_ms, span.due_ms, span.order_key, span.failure, flags)
  end

  -- Also says whether it has ever failed.
  function Spans.state_of(details)
    local number = string.byte(details)
    return STATES[number % HAS_FAILED], number >= HAS_FAILED
  end

  -- When it is due, or when it ended; nil in a state where neither matters.
  function Spans.time_of(span)
    if span.due_ms > 0 then return span.due_ms end
    return IS_RETAINED[span.state] and span.changed_ms or nil
  end

  -- The same from its packed details, which it opens only in those states.
  function Spans.time_in(details)
    local state = Spans.state_of(details)
    local has_time = IS_RETAINED[state] or state == 'running' or state == 'retrying' or state == 'waiting'
    return has_time and Spans.time_of(Spans.new(0, 0, 0, cmsgpack.unpack(details))) or nil
  end

  -- Some of its runs, as a span of their own.
  function Spans.slice(span, offset, count)
    local slice = {}
    for name, value in pairs(span) do slice[name] = value end
    slice.position, slice.index, slice.count = span.position + offset, span.index + offset, count
    return slice
  end
end
