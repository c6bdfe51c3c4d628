-- Delivery ids. A hash maps each id's digest to the position and tag of its first run; the position is
-- also the time. A list holds the digests in order of arrival, so that old ones are found without a scan.
-- An id dedupes for its window, and stays for as long as its run does, so that the run can be found by it.
--@include clock
--@include parts
--@include sizes
--@include sweep_timer

local DEDUPE_KEY_BYTES = 14
local KEYS_PER_LOG_ITEM = 256

local function dedupe_expiry_ms(trigger, position)
  return math.floor(position / 1000) + trigger.dedupe_ms
end

-- The position and tag of the run that this id started, however long ago.
local function first_run_of(key)
  local value = redis.call('HGET', keys.dedupe, key)
  if not value then return nil end
  return struct.unpack('>d', value), string.sub(value, 9)
end

-- `marks` is a list of { key, position, tag }, in order of position.
local function remember_ids(trigger, marks)
  for from = 1, #marks, KEYS_PER_LOG_ITEM do
    local to = math.min(from + KEYS_PER_LOG_ITEM - 1, #marks)
    local logged, fields = { struct.pack('>d', marks[to].position) }, {}
    for i = from, to do
      local mark = marks[i]
      logged[#logged + 1] = mark.key
      fields[#fields + 1] = mark.key
      fields[#fields + 1] = struct.pack('>d', mark.position) .. mark.tag
    end
    if redis.call('RPUSH', keys.dedupe_log, table.concat(logged)) == 1 then
      sweep_by(trigger, dedupe_expiry_ms(trigger, marks[to].position))
    end
    trigger.bytes = trigger.bytes + DEDUPE_BYTES * redis.call('HSET', keys.dedupe, unpack(fields))
  end
end

-- Leaves the id alone if a run after `position` has taken it over.
local function forget_id(trigger, key, position)
  local first = key ~= '' and first_run_of(key)
  if first and first <= position then
    redis.call('HDEL', keys.dedupe, key)
    trigger.bytes = trigger.bytes - DEDUPE_BYTES
  end
end

local function is_gone(trigger, position)
  if redis.call('HEXISTS', keys.progress, digits(position)) == 1 or get_part(position, 'id_users') then return false end
  return position <= trigger.cursor or not redis.call('XRANGE', keys.runs, digits(position), digits(position))[1]
end

-- Forgets about `budget` expired ids at most. Returns when the next expire, or nil if none are left.
local function forget_expired_ids(trigger, budget)
  while true do
    local logged = redis.call('LINDEX', keys.dedupe_log, 0)
    if not logged then return nil end
    local newest = struct.unpack('>d', logged)
    local expiry_ms = dedupe_expiry_ms(trigger, newest)
    if expiry_ms > now_ms or budget <= 0 then return expiry_ms end
    for at = 9, #logged, DEDUPE_KEY_BYTES do
      local key = string.sub(logged, at, at + DEDUPE_KEY_BYTES - 1)
      local first = first_run_of(key)
      if first and is_gone(trigger, first) then forget_id(trigger, key, newest) end
      budget = budget - 1
    end
    redis.call('LPOP', keys.dedupe_log)
  end
end
