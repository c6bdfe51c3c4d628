#!lua flags=allow-oom
-- Puts a shelf's spans back among the others.
-- Arguments: route, the shelf's first position, its pack, what `Shelving.contents` made or '' if the pack is damaged, and
--   why: 'ahead' for the first of a batch for leases, 'more' for its others, 'work', or 'merge' if it is to leave again.
--@include shelf
--@include transition

local route = Trigger.load() and Routes.get_even_if_dropped(tonumber(ARGV[1]))
if not route then return end
local shelf, contents, cause = Shelves.get(route, tonumber(ARGV[2])), ARGV[4], ARGV[5]

local function rejoin_split(position, counts)
  local split = Deliveries.get_split(position)
  -- A backfill may have given the route more of it.
  for name, value in pairs(split.routes[route.serial] or {}) do
    counts[name] = name == 'worked' and (counts.worked or value) or name ~= 'worked' and counts[name] + value
  end
  split.routes[route.serial], split.is_changed = counts, true
end

local function unpack_shelf()
  local spans, texts, parts, splits, groups = cmsgpack.unpack(contents)
  Shelves.remove(route, shelf)
  for _, text in ipairs(texts) do Texts.keep(unpack(text)) end
  for _, part in ipairs(parts) do Parts.set(unpack(part)) end
  for _, split in ipairs(splits) do rejoin_split(unpack(split)) end
  for _, group in ipairs(groups) do Groups.put(route, group) end
  -- Most need nothing but their place, and are not even opened.
  local plain, bound = {}, {}
  for _, span in ipairs(spans) do
    local state = Spans.state_of(span[4])
    table.insert((state == 'grouped' or state == 'queued' and shelf.is_keyed) and bound or plain, span)
  end
  Blocks.insert_all(route, plain)
  for _, span in ipairs(bound) do
    local run = Spans.new(span[1], span[2], span[3], cmsgpack.unpack(span[4]))
    if run.state == 'grouped' then
      Groups.list_members(route, Groups.get(route, run.group), run)
    elseif run.order_key ~= '' then
      run.state, run.due_ms = Runs.take_key(route, run)
    end
    Blocks.insert(route, run)
  end
end

local function keep_it_here(notes)
  notes.returned_ms = now_ms
  if cause == 'work' then return Shelves.spare(route, shelf.first, shelf.last) end
  if cause == 'merge' or not notes.ahead then return end
  local ahead = notes.ahead
  if cause == 'ahead' then ahead.at, ahead.from, ahead.kept_from = shelf.first, shelf.first, math.min(ahead.from, shelf.first) end
  ahead.to = shelf.last
end

if shelf and shelf.pack == ARGV[3] and contents == '' then
  Shelves.mark_damaged(route, shelf)
elseif shelf and shelf.pack == ARGV[3] then
  unpack_shelf()
  keep_it_here(Shelves.notes(route))
  if next(shelf.since) or route.is_dropped then Trigger.sweep_by(now_ms) end
end
if cause == 'ahead' then Writes.member(keys.returns, Shelves.timer(route)) end
if route.counts.queued then Turns.join(route) end
Trigger.save()
