-- The index holds `state:position` for every run that has a progress record, and
-- `ended:state:time:position` for those that retention removes. All scores are 0, so it sorts by text.
-- A 'blocked' run waits for an earlier one with its order key. Users see it as queued.
local RETAINED_STATES = { 'succeeded', 'cancelled', 'filtered' }
local KEPT_STATES = { 'queued', 'blocked', 'running', 'retrying', 'suspended', 'failed' }
local IS_RETAINED = { succeeded = true, cancelled = true, filtered = true }
local IS_UNFINISHED = { queued = true, blocked = true, running = true, retrying = true, suspended = true }

local function shown_state(state)
  return state == 'blocked' and 'queued' or state
end

local function count_in_state(state)
  return redis.call('ZLEXCOUNT', keys.index, '[' .. state .. ':', '(' .. state .. ';')
end

local function first_members(prefix, count)
  return redis.call('ZRANGE', keys.index, '[' .. prefix .. ':', '(' .. prefix .. ';', 'BYLEX', 'LIMIT', 0, count)
end

local function field_of(member)
  return string.sub(member, -16)
end

local function position_of(member)
  return tonumber(field_of(member))
end
