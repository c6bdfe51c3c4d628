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

  -- Comes before new packs are recorded. False if that is too late for any, since it may have been removed.
  function Packs.claim(...)
    for _, pack in ipairs({ ... }) do
      if tonumber(redis.call('ZSCORE', keys.garbage, '?' .. name_of(pack)) or 0) <= now_ms then return false end
    end
    for _, pack in ipairs({ ... }) do
      redis.call('ZREM', keys.garbage, '?' .. name_of(pack))
      redis.call('HINCRBY', keys.mover, 'moves', 1)
    end
    return true
  end

  -- For new packs that are not to be recorded. Returns 0, for the script to return.
  function Packs.refuse(...)
    for _, pack in ipairs({ ... }) do redis.call('ZADD', keys.garbage, 'XX', now_ms, '?' .. name_of(pack)) end
    return 0
  end

  function Packs.drop(pack)
    Writes.member_afterwards(keys.garbage, name_of(pack), now_ms + GRACE_MS)
    Writes.field(keys.damage, name_of(pack))
  end
end
