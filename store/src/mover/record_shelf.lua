#!lua flags=allow-oom
-- Takes spans out of Redis, now that a pack has them. Arguments: that pack, and the choice that `plan_shelf.lua` returned.
-- Returns 0 if they have changed since.
--@include shelving

local pack = ARGV[1]
local serial, from, to, terms, digest = cmsgpack.unpack(ARGV[2])
local route = Trigger.load() and Routes.get(serial)
local chosen = route and not Shelves.first(route, 'all', from, to) and Shelving.choose(route, from, to, terms)
if not chosen then return Packs.refuse(pack) end
local contents, texts, parts, splits, groups = Shelving.contents(route, chosen)
if redis.sha1hex(contents) ~= digest or not Packs.claim(pack) then return Packs.refuse(pack) end

local function describe()
  local last = chosen[#chosen]
  local shelf = { first = chosen[1].position, last = last.position + last.count - 1, pack = pack, spans = #chosen, counts = {}, since = {} }
  for _, run in ipairs(chosen) do
    local state = run.state
    shelf.counts[state] = (shelf.counts[state] or 0) + run.count
    if IS_RETAINED[state] then shelf.since[state] = math.min(shelf.since[state] or math.huge, run.changed_ms) end
    if state == 'waiting' or state == 'retrying' then shelf.due_ms = math.min(shelf.due_ms or math.huge, run.due_ms) end
    if state == 'queued' then shelf.queued_from, shelf.is_keyed = shelf.queued_from or run.position, shelf.is_keyed or run.order_key ~= '' end
  end
  return shelf
end

local function remove_belongings()
  for _, text in ipairs(texts) do Texts.release(text[1], text[3]) end
  for _, part in ipairs(parts) do Parts.set(part[1], part[2]) end
  for _, entry in ipairs(splits) do
    local split = Deliveries.get_split(entry[1])
    split.routes[route.serial], split.is_changed = nil, true
    if not next(split.routes) then Ids.look_again_at(split) end
  end
  for _, group in ipairs(groups) do Groups.erase(route, group) end
end

work_left = math.huge
for _, group in ipairs(groups) do Groups.each_member(route, group.id, '', function() end, true) end
-- Newest first, so that a key is handed on once, and not down its whole line.
for i = #chosen, 1, -1 do
  local run = chosen[i].order_key ~= '' and Blocks.get(route, chosen[i].position) or chosen[i]
  Blocks.remove(route, run)
  Runs.give_up_key(route, run, run.state)
end
remove_belongings()
Shelves.add(route, describe())
-- No run's end will wake those that were blocked, so a lease must come and ask for them.
if route.counts.queued then Turns.join(route) end
Trigger.save()
return 1
