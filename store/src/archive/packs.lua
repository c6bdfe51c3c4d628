-- A pack is known by a reference, `name size offset`. The partition's garbage lists what is to be removed from the archive,
-- and when: a name; `?name` for a pack that is being written, and has yet to be recorded; or a trigger's id and `/`.
-- Nothing else is ever removed.
--@include clock
--@include writes

local Packs = {}
do
  -- For those who have just read its reference.
  local GRACE_MS = 15 * 60 * 1000

  local function name_of(pack)
    return (string.match(pack, '^%S+'))
  end

  function Packs.size_of(pack)
    return tonumber(string.match(pack, ' (%d+)'))
  end

  -- Comes before a new pack is recorded. False if that is too late, since it may have been removed.
  function Packs.claim(pack)
    local intent = '?' .. name_of(pack)
    if tonumber(redis.call('ZSCORE', keys.garbage, intent) or 0) <= now_ms then return false end
    redis.call('ZREM', keys.garbage, intent)
    redis.call('HINCRBY', keys.mover, 'moves', 1)
    return true
  end

  -- For a new pack that is not to be recorded. Returns 0, for the script to return.
  function Packs.refuse(pack)
    redis.call('ZADD', keys.garbage, 'XX', now_ms, '?' .. name_of(pack))
    return 0
  end

  function Packs.drop(pack)
    Writes.member_afterwards(keys.garbage, name_of(pack), now_ms + GRACE_MS)
    Writes.field(keys.damage, name_of(pack))
  end
end
