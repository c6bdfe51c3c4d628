-- The index holds `state:position` for every run that has a progress record, and
-- `ended:state:time:position` for those that retention removes. All scores are 0, so it sorts by text.
local RETAINED_STATES = { 'succeeded', 'cancelled' }
local KEPT_STATES = { 'queued', 'running', 'retrying', 'failed' }

local function count_in_state(state)
  return redis.call('ZLEXCOUNT', keys.index, '[' .. state .. ':', '(' .. state .. ';')
end

local function first_members(prefix, count)
  return redis.call('ZRANGE', keys.index, '[' .. prefix .. ':', '(' .. prefix .. ';', 'BYLEX', 'LIMIT', 0, count)
end

local function position_of(member)
  return tonumber(string.match(member, '%d+$'))
end
