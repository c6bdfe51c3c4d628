-- What the triggers of a partition share: their namespaces' bytes, their queues' counts, and the stream of changes.
-- It is gathered, and written once at the end of a call.
--@include clock
--@include writes

local Tally = {}
do
  local CHANGES_PER_GROUP = 12
  -- An entry of the stream takes groups, each of one trigger, until it is about as large as a full group.
  local ENTRY_FULL_BYTES = 256
  -- Dispatchers trim the stream to what Redis can spare. This bound holds when none is running.
  local MAX_ENTRIES = '100000'
  -- A stored format, which `census.rs` reads too. One that is shorter lacks its last figures.
  local TOTALS, NO_TOTALS = '>dddddddddddd', string.rep('\0', 96)
  local PLACES = {
    queued = 1, blocked = 2, waiting = 2, throttled = 2, running = 3, retrying = 4, suspended = 5, failed = 6,
    succeeded = 7, cancelled = 8, filtered = 9, bytes = 10, grouped = 11, archived_bytes = 12,
  }

  local groups, usage, totals = {}, {}, {}

  -- For watchers. The first three letters of `state` name it.
  function Tally.report(route, run, state)
    local changes = trigger.changes
    changes[#changes + 1] =
      struct.pack('>dHHc3c3Hs', run.position, run.count, route.serial, run.source, state, run.attempt, route.name)
  end

  -- `name` is a namespace, that and ' archived', or ' spotless' for the unfinished runs that have yet to fail.
  function Tally.add_usage(name, change)
    usage[name] = (usage[name] or 0) + change
  end

  local function totals_of(queue)
    local field = trigger.namespace .. ' ' .. queue
    totals[field] = totals[field] or { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }
    return totals[field]
  end

  -- `counts` is by state.
  function Tally.add_runs(queue, counts, sign)
    local sums = totals_of(queue)
    for state, count in pairs(counts) do sums[PLACES[state]] = sums[PLACES[state]] + sign * count end
  end

  function Tally.add_bytes(queue, kind, bytes)
    local sums = totals_of(queue)
    sums[PLACES[kind]] = sums[PLACES[kind]] + bytes
  end

  function Tally.group_changes()
    local changes = trigger.changes
    for from = 1, #changes, CHANGES_PER_GROUP do
      local to = math.min(from + CHANGES_PER_GROUP - 1, #changes)
      groups[#groups + 1] = struct.pack('>sssHc0Bc0', trigger.id, trigger.namespace, trigger.name, #trigger.tags,
        trigger.tags, to - from + 1, table.concat(changes, '', from, to))
    end
  end

  local function write_totals(field, changes)
    local before = redis.call('HGET', keys.totals, field) or NO_TOTALS
    local sums = { struct.unpack(TOTALS, before .. string.sub(NO_TOTALS, #before + 1)) }
    for place, change in ipairs(changes) do changes[place] = math.max(sums[place] + change, 0) end
    local after = struct.pack(TOTALS, unpack(changes))
    if after == before then return end
    if after == NO_TOTALS then redis.call('HDEL', keys.totals, field) else redis.call('HSET', keys.totals, field, after) end
  end

  -- Only once in a call.
  function Tally.flush()
    for name, change in pairs(usage) do
      if change ~= 0 then redis.call('HINCRBY', keys.usage, name, digits(change)) end
    end
    for field, changes in pairs(totals) do write_totals(field, changes) end
    local entry = ''
    for number, group in ipairs(groups) do
      entry = entry .. group
      if number == #groups or #entry + #groups[number + 1] > ENTRY_FULL_BYTES then
        redis.call('XADD', keys.changes, 'MAXLEN', '~', MAX_ENTRIES, '*', 't', digits(now_us), 'e', entry)
        entry = ''
      end
    end
  end
end
