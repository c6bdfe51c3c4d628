-- Limits how often attempts start, for each key of a route. Without `by`, the one key is ''. Its record has:
--   tokens, counted_ms  a bucket, which spaces the starts
--   starts              the times and counts of the last period's starts, since a bucket alone would let a burst pass the limit
--   has_line            some of its runs may be 'throttled'
-- The order set lists those as `route/key position`. A member whose run has moved on goes when it is next met.
-- One timer lets the front of the line go, and at last removes the record.
--@include transition

local Throttle = {}
do
  local START, START_BYTES = '>I6I4', 10
  -- Starts that are this close together count as the later of them.
  local SLOTS_PER_PERIOD = 64
  -- A period is taken to be a little longer, since the ways of its first and last request to an endpoint differ.
  local MARGIN_SHARE, MAX_MARGIN_MS = 0.025, 100
  -- Leases come a few ms late. Where that is much of the spacing, the next ones make up for it.
  local CLOSE_SPACING_MS, CATCH_UP_MS = 100, 25
  local RECHECK_MS = 1000
  local MEMBERS_PER_READ = 16
  -- For each record that this call has brought up to date, how many have started in the last period.
  local started_in = {}

  local function name_of(serial, key)
    return string.format('throttle:%d:%s', serial, key)
  end

  local function line_of(serial, key)
    return string.format('%d/%s', serial, key)
  end

  local function set_timer(serial, key, due_ms)
    Writes.member(keys.due, trigger.id .. ':' .. name_of(serial, key), due_ms)
  end

  -- The period, the spacing and the size of the bucket.
  local function terms_of(route)
    local rule = route.throttle
    local margin_ms = math.min(rule.period_ms * MARGIN_SHARE, MAX_MARGIN_MS)
    local period_ms = rule.period_ms + margin_ms
    local spacing_ms = period_ms / rule.limit
    return period_ms, spacing_ms, rule.burst + (spacing_ms < CLOSE_SPACING_MS and CATCH_UP_MS or margin_ms / rule.limit) / spacing_ms
  end

  -- As of now. Also returns how many have started in the last period.
  local function record_of(route, key)
    local period_ms, spacing_ms, capacity = terms_of(route)
    local record = Records.get(name_of(route.serial, key)) or { tokens = capacity, counted_ms = now_ms, starts = '' }
    if started_in[record] then return record, started_in[record] end
    record.tokens = math.min(capacity, record.tokens + math.max(now_ms - record.counted_ms, 0) / spacing_ms)
    record.counted_ms = math.max(now_ms, record.counted_ms)
    local starts, started, first = record.starts, 0, 1
    for at = 1, #starts, START_BYTES do
      local time_ms, count = struct.unpack(START, starts, at)
      if time_ms + period_ms < now_ms then first = at + START_BYTES else started = started + count end
    end
    record.starts, started_in[record] = string.sub(starts, first), started
    return record, started
  end

  -- How many may start now; and if none, when the next may.
  function Throttle.permits(route, key)
    local record, started = record_of(route, key)
    local permits = math.min(math.floor(record.tokens), route.throttle.limit - started)
    if permits > 0 then return permits, now_ms end
    local period_ms, spacing_ms = terms_of(route)
    local next_ms, at = now_ms + math.max(1 - record.tokens, 0) * spacing_ms, 1
    while started >= route.throttle.limit do
      local time_ms, count = struct.unpack(START, record.starts, at)
      next_ms, started, at = math.max(next_ms, time_ms + period_ms + 1), started - count, at + START_BYTES
    end
    return 0, math.max(math.ceil(next_ms), now_ms + 1)
  end

  -- When its record is as good as none.
  local function idle_ms(route, record)
    local last_ms = record.starts ~= '' and struct.unpack(START, record.starts, #record.starts - START_BYTES + 1)
    return last_ms and math.ceil(last_ms + terms_of(route)) + 1 or 0
  end

  local function save(route, key, record, due_ms)
    Records.put(name_of(route.serial, key), record)
    set_timer(route.serial, key, due_ms or record.has_line and select(2, Throttle.permits(route, key)) or idle_ms(route, record))
  end

  function Throttle.spend(route, key, count)
    local record, slot_ms = record_of(route, key), terms_of(route) / SLOTS_PER_PERIOD
    local earlier, in_slot = record.starts, count
    if earlier ~= '' then
      local last_ms, last_count = struct.unpack(START, earlier, #earlier - START_BYTES + 1)
      if math.floor(last_ms / slot_ms) == math.floor(record.counted_ms / slot_ms) then
        earlier, in_slot = string.sub(earlier, 1, -START_BYTES - 1), count + last_count
      end
    end
    record.tokens, record.starts = record.tokens - count, earlier .. struct.pack(START, record.counted_ms, in_slot)
    started_in[record] = started_in[record] + count
    save(route, key, record)
  end

  -- Gives `visit` the runs in a line, oldest first, until it returns true. Says whether the line may have more.
  local function each_in_line(route, serial, key, visit)
    local near, far = range_under(line_of(serial, key))
    repeat
      local members = redis.call('ZRANGE', keys.order, near, far, 'BYLEX', 'LIMIT', 0, MEMBERS_PER_READ)
      for _, member in ipairs(members) do
        local run = route and Blocks.get(route, tonumber(string.sub(member, -16)))
        if not run or run.state ~= 'throttled' then
          trigger.bytes, work_left = trigger.bytes - MEMBER_BYTES * redis.call('ZREM', keys.order, member), work_left - 1
        elseif visit(run) then
          return true
        end
        if work_left <= 0 then return true end
        near = '(' .. member
      end
    until #members < MEMBERS_PER_READ
    return false
  end

  -- How many runs with this key may start now, from this position on.
  function Throttle.permits_at(route, key, position)
    local record, front = Records.get(name_of(route.serial, key)), nil
    if record and record.has_line then
      record.has_line = each_in_line(route, route.serial, key, function(run)
        front = run.position
        return true
      end)
      if record.has_line and (not front or front < position) then return 0 end
    end
    return (Throttle.permits(route, key))
  end

  -- Puts as many of these runs in their key's line as there is time for.
  function Throttle.park(route, key, span)
    local record = record_of(route, key)
    span.count = math.min(span.count, math.max(math.floor(work_left), 1))
    for position = span.position, span.position + span.count - 1 do
      local added = redis.call('ZADD', keys.order, 0, string.format('%s %d', line_of(route.serial, key), position))
      trigger.bytes, work_left = trigger.bytes + MEMBER_BYTES * added, work_left - 0.25
    end
    Runs.transition(route, span, 'throttled')
    record.has_line = true
    save(route, key, record)
  end

  -- For its timer. `route` is nil if that is gone.
  function Throttle.tend(route, serial, key)
    local is_limited, released = route and route.throttle, 0
    local permits = is_limited and Throttle.permits(route, key) or math.huge
    local has_more = each_in_line(route, serial, key, function(run)
      if released == permits then return true end
      released = released + 1
      Runs.transition(route, run, 'queued')
    end)
    local record = is_limited and record_of(route, key)
    if record and (has_more or released > 0 or idle_ms(route, record) > now_ms) then
      record.has_line = has_more or released > 0
      -- Their lease sets the timer again. This is in case none comes.
      local _, spacing_ms = terms_of(route)
      return save(route, key, record, released > 0 and now_ms + math.ceil(math.max(spacing_ms, RECHECK_MS)) or nil)
    end
    Records.put(name_of(serial, key), nil)
    set_timer(serial, key, (has_more or released > 0) and now_ms or nil)
  end
end
