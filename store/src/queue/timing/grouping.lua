-- Folds new runs into the open group of their key. A group's times count from when its events' delays end.
-- Beside what group.lua lists, its record has:
--   deadline_ms  when `maxWait` is over
--   not_before   for a batch, when the last of its events' delays ends
--   first_us     for a debounce, when its last event first arrived
--   heir         the position of that event, if the head is only keeping its place in the queue for it
--@include transition

local Grouping = {}
do
  local MAX_BATCH_BYTES = 25 * 1024 * 1024

  local function start_ms_of(run)
    return math.max(now_ms, run.not_before or 0)
  end

  -- A group takes no event that would hold it past its deadline. A batch takes none that it would hold past its own,
  -- nor one that is older than its head, whose place in the order is the batch's.
  local function group_for(route, key, run)
    local group, start_ms = Groups.open_for(route, key), start_ms_of(run)
    if not group then return nil end
    local fits = group.is_batch == (route.batch ~= false) and start_ms <= math.max(now_ms, group.deadline_ms)
      and (not route.batch or group.deadline_ms <= start_ms + route.batch.max_wait_ms and group.head < run.position + run.count)
    if fits then return group end
    Groups.close(route, group)
  end

  local function new_group(route, key, run)
    local group = {
      id = run.position, key = key, size = 0, bytes = 0, is_batch = route.batch ~= false,
      deadline_ms = start_ms_of(run) + (route.batch or route.debounce).max_wait_ms,
    }
    Groups.open(route, group)
    return group
  end

  local function add_head(route, group, run, place)
    run.group, group.size = group.id, group.size + 1
    Groups.set_head(group, run)
    Groups.put(route, group)
    Runs.add(route, run, 'queued', place)
  end

  local function add_members(route, group, run, place)
    run.group, group.size = group.id, group.size + run.count
    Groups.list_members(route, group, run)
    Groups.put(route, group)
    Runs.add(route, run, 'grouped', place)
  end

  local function depose(route, group, head)
    Groups.list_members(route, group, head)
    Runs.transition(route, head, 'grouped')
    group.heir = nil
  end

  -- For a run that is about to be leased. Returns the one that is to be, which has yet to be if it is not queued.
  function Grouping.last_of(route, head)
    local group = head.group and Groups.get(route, head.group)
    local heir = group and group.heir and Blocks.get(route, group.heir)
    if not heir then return head end
    depose(route, group, head)
    Groups.set_head(group, heir)
    Groups.put(route, group)
    Runs.enqueue(route, heir)
    return heir
  end

  -- `first_us` is for a replay.
  function Grouping.debounce(route, run, key, first_us, place)
    local group, last = group_for(route, key, run), Spans.slice(run, run.count - 1, 1)
    first_us = first_us or last.position
    if group and first_us < group.first_us then return add_members(route, group, run, place) end
    local head = group and Blocks.get(route, group.head)
    -- Or a busy key would go to the back of a backlog with each event, for ever.
    if head and now_ms >= group.deadline_ms and (head.state == 'queued' or head.state == 'throttled') then
      group.first_us, group.heir = first_us, last.position
      return add_members(route, group, run, place)
    end
    if head then depose(route, group, head) end
    group = group or new_group(route, key, run)
    if run.count > 1 then add_members(route, group, Spans.slice(run, 0, run.count - 1), place) end
    group.first_us, group.ready_ms = first_us, math.min(start_ms_of(run) + route.debounce.quiet_ms, group.deadline_ms)
    add_head(route, group, last, place)
  end

  local function close_early(route, group)
    group.ready_ms = group.not_before
    Groups.close(route, group)
    local head = Blocks.get(route, group.head)
    if head.state == 'waiting' then Runs.make_ready(route, head) end
  end

  -- Counts the bytes of those from this position on that the group has room for. Returns how many that is.
  local function make_room(route, group, position, most, size_at)
    local count = 0
    while count < math.min(most, route.batch.max_size - group.size) do
      local bytes = group.bytes + size_at(position + count)
      if bytes > MAX_BATCH_BYTES then break end
      group.bytes, count = bytes, count + 1
    end
    return count
  end

  -- `size_at` gives the size of the payload at a position.
  function Grouping.batch(route, run, key, size_at, place)
    local offset = 0
    while offset < run.count do
      local group, count = group_for(route, key, run), 1
      if group then
        count = make_room(route, group, run.position + offset, run.count - offset, size_at)
        if count > 0 then
          group.not_before = math.max(group.not_before, run.not_before or 0)
          add_members(route, group, Spans.slice(run, offset, count), place)
        end
      else
        local head = Spans.slice(run, offset, 1)
        group = new_group(route, key, head)
        group.bytes, group.not_before, group.ready_ms = size_at(head.position), run.not_before or 0, group.deadline_ms
        add_head(route, group, head, place)
      end
      if count == 0 or group.size >= route.batch.max_size then close_early(route, group) end
      offset = offset + count
    end
  end
end
