-- A group is the events of one key that `debounce` or `batch` makes one run of. That run is its head, and the others are
-- its members. Each has its id, which is the position of its first event. Its record has:
--   head, tag    the position and tag of its head
--   size, bytes  of its events and their payloads, the head's included
--   key          while it is open to more events, which it is until its head is leased
--   ready_ms     when its head may start
--   is_batch, has_members
-- The index lists its members in stretches, as `route group:id position count`.
--@include blocks
--@include records

local Groups = {}
do
  local STRETCHES_PER_READ = 64

  local function name_of(route, id)
    return string.format('group:%d:%d', route.serial, id)
  end

  local function opening_of(route, key)
    return string.format('open:%d:%s', route.serial, key)
  end

  local function words_of(route, id)
    return string.format('%d group:%d', route.serial, id)
  end

  function Groups.get(route, id)
    return Records.get(name_of(route, id))
  end

  function Groups.put(route, group)
    Records.put(name_of(route, group.id), group)
  end

  function Groups.erase(route, group)
    Records.put(name_of(route, group.id), nil)
  end

  function Groups.open(route, group)
    Records.put(opening_of(route, group.key), group.id)
  end

  function Groups.open_for(route, key)
    local id = Records.get(opening_of(route, key))
    return id and Groups.get(route, id)
  end

  function Groups.close(route, group)
    if not group.key then return end
    Records.put(opening_of(route, group.key), nil)
    group.key = nil
    Groups.put(route, group)
  end

  -- For a head that waits no longer, and must be put back afterwards. A group of one is none.
  function Groups.seal(route, head)
    local group = Groups.get(route, head.group)
    -- Nothing more can join, so after a cancel and a retry only its events' delays are left to wait for.
    group.ready_ms = math.min(group.ready_ms, group.not_before or head.not_before or 0)
    Groups.close(route, group)
    if group.has_members then return Groups.put(route, group) end
    Groups.erase(route, group)
    head.group = nil
  end

  function Groups.set_head(group, run)
    group.head, group.tag = run.position, string.sub(run.source, 1, 3)
  end

  function Groups.list_members(route, group, run)
    Writes.member(keys.index, string.format('%s %016d %d', words_of(route, group.id), run.position, run.count), '0')
    group.has_members, trigger.bytes = true, trigger.bytes + MEMBER_BYTES
  end

  local function visit_stretch(route, id, stretch, visit)
    local position, count = string.match(stretch, '(%d+) (%d+)$')
    local from, to = tonumber(position), position + count
    while from < to do
      local run = Blocks.get(route, from, to - from)
      from = from + (run and run.count or 1)
      if run and run.state == 'grouped' and run.group == id and visit(run) then return true end
    end
  end

  -- Gives `visit` its members, oldest first, until it returns true. It starts after a stretch, or with '' at the first.
  -- Returns the stretch to go on after, if it has run out of time. `unlists` is for a visit that ends their membership.
  function Groups.each_member(route, id, after, visit, unlists)
    local near, far = range_under(words_of(route, id))
    repeat
      local stretches =
        redis.call('ZRANGE', keys.index, after ~= '' and '(' .. after or near, far, 'BYLEX', 'LIMIT', 0, STRETCHES_PER_READ)
      for _, stretch in ipairs(stretches) do
        if visit_stretch(route, id, stretch, visit) then return nil end
        if unlists then
          Writes.member(keys.index, stretch)
          trigger.bytes = trigger.bytes - MEMBER_BYTES
        end
        after, work_left = stretch, work_left - 1
        if work_left <= 0 then return after end
      end
    until #stretches < STRETCHES_PER_READ
  end

  function Groups.stray_member(route, id)
    return string.format('%d strays %016d', route.serial, id)
  end

  -- Leaves the members of a group without a head to the sweep, which removes them, or runs each if they `go_on`.
  function Groups.abandon(route, group, go_on)
    group.go_on, route.has_strays, route.is_changed = go_on, true, true
    Groups.put(route, group)
    redis.call('ZADD', keys.index, 0, Groups.stray_member(route, group.id))
    Trigger.sweep_by(now_ms)
  end
end
