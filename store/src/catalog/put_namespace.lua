#!lua flags=allow-oom
-- Arguments: name, its record as it was read or '' for a new one, the new record, its quota of bytes or '', 1 if it has a
--   quota of archived bytes.
-- Returns 0 if it has changed since, or is being deleted.
local name, before, record, byte_quota, has_archive_quota = unpack(ARGV)
if (redis.call('HGET', keys.namespaces, name) or '') ~= before or redis.call('SISMEMBER', keys.closing, name) == 1 then
  return 0
end
-- A quota that is lifted stays as '', so that a dispatcher that has just spread the old one undoes that.
-- Dispatchers look after the quotas of the namespaces that are listed there.
if byte_quota ~= '' or has_archive_quota == '1' or redis.call('HEXISTS', keys.byte_quotas, name) == 1 then
  redis.call('HSET', keys.byte_quotas, name, byte_quota)
end
redis.call('ZADD', keys.namespace_names, 0, name)
redis.call('HSET', keys.namespaces, name, record)
return 1
