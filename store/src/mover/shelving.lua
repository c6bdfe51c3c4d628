-- Chooses the spans for a shelf. The same terms choose the same spans, unless something has happened to them. They are:
--   now_ms, quiet_ms  a span must have been unchanged for this long,
--   idle_ms           and not be due for this long
--   front             queued runs up to this position are about to be leased
--   is_pressed        memory is wanted
--@include failure
--@include frames
--@include shelf

local Shelving = { MAX_SPANS = 1024 }
do
  local MAX_LOOKED_AT, MAX_BYTES, MAX_QUEUED = 2048, 512 * 1024, 16384
  local PART_NAMES = { 'result', 'failures', 'replays', 'reply' }
  -- Where a count bounds them at so few, they would only have to come back to be removed.
  local FEW_RUNS = 10000

  local function is_spared(route, run, terms)
    for _, range in ipairs(route.shelving and route.shelving.spared or {}) do
      if range[3] > terms.now_ms and run.position + run.count > range[1] and run.position <= range[2] then return true end
    end
  end

  local function is_next_in_line(route, run, terms)
    local ahead = route.shelving and route.shelving.ahead
    return run.position <= terms.front
      or ahead and run.position <= ahead.to and (run.position >= ahead.kept_from or run.order_key ~= '')
  end

  local function may_leave(route, run, terms)
    local state, needed_ms = run.state, terms.now_ms + terms.idle_ms
    if run.has_callbacks or run.changed_ms > terms.now_ms - terms.quiet_ms or is_spared(route, run, terms) then return false end
    if IS_RETAINED[state] and terms.is_pressed then return run.changed_ms + route.keep_ms > needed_ms end
    if IS_RETAINED[state] then
      return run.changed_ms + route.keep_ms * 7 / 8 > needed_ms and (route.has_default_count or route.keep_count > FEW_RUNS)
    end
    if state == 'waiting' or state == 'retrying' then return run.order_key == '' and run.due_ms > needed_ms end
    if state == 'queued' or state == 'blocked' then
      return (run.order_key == '' or run.attempt == 0) and not is_next_in_line(route, run, terms)
    end
    return state == 'failed' or state == 'grouped'
  end

  -- A span's parts, each as its owner, name and value; the ids of its texts; and the bytes of both.
  local function luggage_of(route, run)
    local parts, texts, bytes = {}, { run.style, run.answer or '' }, 0
    if run.has_parts then
      local owner = Parts.owner(route, run.position)
      local values = Parts.get_all(owner, PART_NAMES)
      for _, name in ipairs(PART_NAMES) do
        -- A split's reply is its own, and stays.
        local value = (name ~= 'reply' or run.split == 0) and values[name]
        if value then parts[#parts + 1], bytes = { owner, name, value }, bytes + #value end
      end
    end
    Failures.add_text_ids(route, run, texts)
    for _, id in ipairs(texts) do bytes = bytes + #Texts.get(id) end
    return { parts = parts, texts = texts, bytes = bytes }
  end

  -- A group leaves whole, or not at all.
  local function without_broken_groups(route, chosen)
    local sizes, has_head, whole = {}, {}, {}
    for _, run in ipairs(chosen) do
      if run.group then
        sizes[run.group] = (sizes[run.group] or 0) + run.count
        has_head[run.group] = has_head[run.group] or run.state ~= 'grouped'
      end
    end
    for _, run in ipairs(chosen) do
      local group = run.group and Groups.get(route, run.group)
      if not run.group or has_head[run.group] and not group.key and group.size == sizes[run.group] then whole[#whole + 1] = run end
    end
    return whole
  end

  -- Returns the spans, oldest first and each with its `luggage`, and the last position that it has looked at.
  function Shelving.choose(route, from, to, terms)
    local chosen, looked_at, bytes, queued, reached = {}, 0, 0, 0, to
    Blocks.each(route, nil, from, to, false, function(run)
      if may_leave(route, run, terms) then
        chosen[#chosen + 1], queued = run, queued + (IS_QUEUED[run.state] and run.count or 0)
        run.luggage = luggage_of(route, run)
        bytes = bytes + run.luggage.bytes
      end
      looked_at = looked_at + 1
      if #chosen < Shelving.MAX_SPANS and looked_at < MAX_LOOKED_AT and bytes < MAX_BYTES and queued < MAX_QUEUED then return false end
      reached = run.position + run.count - 1
      return true
    end)
    return without_broken_groups(route, chosen), reached
  end

  -- What leaves with them: their texts, their parts, the counts of splits that have no other run on this route, and groups.
  local function belongings(route, chosen)
    local texts, parts, splits, groups, text_of, runs_of_split = {}, {}, {}, {}, {}, {}
    local function add_text(id, users)
      if id == '' or id == Texts.NOT_KEPT then return end
      if not text_of[id] then
        text_of[id] = { id, Texts.get(id), 0 }
        texts[#texts + 1] = text_of[id]
      end
      text_of[id][3] = text_of[id][3] + users
    end
    for _, run in ipairs(chosen) do
      for _, part in ipairs(run.luggage.parts) do parts[#parts + 1] = part end
      for _, id in ipairs(run.luggage.texts) do add_text(id, run.count) end
      if run.group and run.state ~= 'grouped' then groups[#groups + 1] = Groups.get(route, run.group) end
      if run.split > 0 then
        local counts = Deliveries.get_split(run.split).routes[route.serial]
        runs_of_split[run.split] = (runs_of_split[run.split] or 0) + run.count
        if counts and counts.kept == runs_of_split[run.split] then splits[#splits + 1] = { run.split, counts } end
      end
    end
    return texts, parts, splits, groups
  end

  -- All that `bring_back.lua` needs. A stored format. It also makes the blocked ones among `chosen` queued.
  -- After it come their belongings.
  function Shelving.contents(route, chosen)
    local spans = {}
    for i, run in ipairs(chosen) do
      if run.state == 'blocked' then run.state = 'queued' end
      spans[i] = { run.position, run.count, run.index, Spans.pack_details(run) }
    end
    local texts, parts, splits, groups = belongings(route, chosen)
    return cmsgpack.pack(spans, texts, parts, splits, groups), texts, parts, splits, groups
  end
end
