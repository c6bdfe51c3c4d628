#!lua flags=no-writes
-- How a delivery's runs ended, for a sender that waits. Arguments: the position of one of them.
-- Returns { 'succeeded', an executor's reply or '' }, { 'failed' }, { 'unfinished' }, or { 'unknown' } if they are
-- gone or were filtered out.
--@include run

local position = tonumber(ARGV[1])
local run = load_progress(position)
if not run and not get_part(position, 'users') then
  local entry = load_entry(position)
  if not entry then return { 'unknown', '' } end
  run = untouched(entry)
end

local shared = run and run.shared or position
if shared > 0 then
  if tonumber(get_part(shared, 'open')) > 0 then return { 'unfinished', '' } end
  if tonumber(get_part(shared, 'wrong') or 0) > 0 then return { 'failed', '' } end
  local reply = get_part(shared, 'reply')
  return { reply and 'succeeded' or 'unknown', reply or '' }
end
if run.state == 'succeeded' then return { 'succeeded', get_part(position, 'reply') or '' } end
return { IS_UNFINISHED[run.state] and 'unfinished' or run.state == 'filtered' and 'unknown' or 'failed', '' }
