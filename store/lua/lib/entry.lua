-- A run's stream entry, which never changes: a packed header, and the record.
--   shared  the position under which its request's head and body are kept as parts, or 0 if they are in the record
--@include clock
--@include sizes

local TAG_BYTES = 3
local ENTRY_HEADER = '>c8dBc0s'

local function next_position(trigger)
  return math.max(trigger.last + 1, now_us)
end

-- The run waits past the cursor, until something gives it a progress record.
local function add_entry(trigger, position, nonce, shared, dedupe_key, order_key, record)
  redis.call('XADD', keys.runs, string.format('%d-0', position),
    'h', struct.pack(ENTRY_HEADER, nonce, shared, #dedupe_key, dedupe_key, order_key), 'r', record)
  trigger.last, trigger.waiting = position, trigger.waiting + 1
  trigger.bytes = trigger.bytes + #record + ENTRY_BYTES
end

local function parse_entry(reply)
  local field, fields = string.sub(reply[1], 1, -3), reply[2]
  local nonce, shared, dedupe_key, order_key = struct.unpack(ENTRY_HEADER, fields[2])
  return {
    position = tonumber(field), field = field, nonce = nonce, shared = shared, dedupe_key = dedupe_key,
    order_key = order_key, record = fields[4],
  }
end

local function load_entry(position)
  local reply = redis.call('XRANGE', keys.runs, digits(position), digits(position))[1]
  return reply and parse_entry(reply)
end
