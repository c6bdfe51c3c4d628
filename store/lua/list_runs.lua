#!lua flags=no-writes
-- Lists runs of one trigger, newest first.
-- Arguments: state or '', the newest and the oldest position to look at, most runs to look at.
-- Returns false if there is no such trigger, else its namespace and name, rows, and the oldest position
-- looked at, or 0 if the range is exhausted. Rows are complete down to that position.
--@include run
--@include trigger

local state, newest, oldest, count = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local trigger = load_trigger()
if not trigger then return false end

local entries, positions, reached = {}, {}, 0

local function look_in_stream(from)
  local replies = redis.call('XREVRANGE', keys.runs, digits(newest), digits(from), 'COUNT', count)
  for _, reply in ipairs(replies) do
    local entry = parse_entry(reply)
    entries[entry.position], positions[#positions + 1] = entry, entry.position
  end
  if #replies == count then reached = math.max(reached, positions[#positions]) end
end

local function look_in_index(indexed_as)
  -- Positions have 16 digits, and a shorter bound would sort wrongly.
  local function bound(position) return string.format('[%s:%016d', indexed_as, position) end
  local members = redis.call('ZRANGE', keys.index, bound(newest), bound(oldest), 'BYLEX', 'REV', 'LIMIT', 0, count)
  for _, member in ipairs(members) do
    if not entries[position_of(member)] then positions[#positions + 1] = position_of(member) end
  end
  if #members == count then reached = math.max(reached, position_of(members[count])) end
end

if state == '' then look_in_stream(oldest) end
if state == 'queued' and trigger.waiting > 0 then look_in_stream(math.max(oldest, trigger.cursor + 1)) end
if state == 'queued' then look_in_index('blocked') end
if state ~= '' then look_in_index(state) end
table.sort(positions, function(a, b) return a > b end)

local rows = {}
for i, position in ipairs(positions) do
  if i > count then
    reached = math.max(reached, positions[count])
    break
  end
  local entry = position >= reached and (entries[position] or load_entry(position))
  local run = entry and (load_progress(position) or untouched(entry))
  if run and (state == '' or shown_state(run.state) == state) then rows[#rows + 1] = row(run, entry, 1) end
end
return { trigger.namespace, trigger.name, rows, reached }
