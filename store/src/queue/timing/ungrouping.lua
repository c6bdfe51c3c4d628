-- Takes runs out of their groups.
--@include failure

local Ungrouping = {}
do
  local function leave(route, group, run)
    run.group, group.size = nil, group.size - run.count
    Groups.put(route, group)
  end

  -- The oldest member becomes the head. It joins the order key's line before the old head leaves it, so no later run slips in.
  local function hand_over(route, group)
    local heir, after = nil, ''
    -- However many have failed before it: a group without an heir is removed.
    while after and group.size > 0 do
      after = Groups.each_member(route, group.id, after, function(run)
        heir = Spans.slice(run, 0, 1)
        return true
      end)
    end
    if not heir then return Groups.abandon(route, group) end
    Groups.set_head(group, heir)
    Runs.enqueue(route, heir)
  end

  -- Fails one event of a batch that has been leased. If that is the head, its lease ends and the rest are queued again.
  function Ungrouping.fail_one(route, head, position, error, is_tight)
    local group = head.group and Groups.get(route, head.group)
    local run = position == head.position and head or group and Blocks.get(route, position)
    if not run or run ~= head and (run.state ~= 'grouped' or run.group ~= head.group) then return end
    if group then leave(route, group, run) end
    if group and run == head then hand_over(route, group) end
    run.attempt, run.started_ms = math.max(run.attempt, 1), head.started_ms
    Failures.note(route, run, error, is_tight)
    Runs.transition(route, run, 'failed')
  end

  -- Returns true once it has dealt with all members of a group that has no head. `remove` is for those that do not go on.
  function Ungrouping.clear(route, group, remove)
    local function visit(run)
      run.group = nil
      if group.go_on then Runs.enqueue(route, run) else remove(route, run) end
    end
    if Groups.each_member(route, group.id, '', visit, true) then return false end
    Groups.erase(route, group)
    return true
  end

  -- For a head that has been queued again: each event of its batch is to run by itself.
  function Ungrouping.dissolve(route, head)
    local group = head.group and Groups.get(route, head.group)
    if not group or not group.is_batch then return end
    head.group, group.go_on = nil, true
    if head.state == 'blocked' then Blocks.put(route, head) else Runs.make_ready(route, head) end
    if not Ungrouping.clear(route, group) then Groups.abandon(route, group, true) end
  end

  -- For runs that are being removed.
  function Ungrouping.forget(route, run)
    local group = Groups.get(route, run.group)
    if run.state == 'grouped' then return leave(route, group, run) end
    Groups.seal(route, run)
    if run.group then Groups.abandon(route, group) end
  end

  -- Returns true if some are left.
  function Ungrouping.clear_strays(route, remove)
    local words = string.format('%d strays', route.serial)
    route.is_changed = true
    for _, member in ipairs(first_under(keys.index, words, math.max(math.ceil(work_left / 2), 1))) do
      local group = Groups.get(route, tonumber(string.sub(member, -16)))
      -- A torn write can leave one that still has its head.
      local head = group and Blocks.get(route, group.head)
      if group and not (head and head.group == group.id) and not Ungrouping.clear(route, group, remove) then return true end
      Writes.member(keys.index, member)
      work_left = work_left - 2
      if work_left <= 0 then return true end
    end
    route.has_strays = nil
  end
end
