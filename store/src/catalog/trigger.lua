-- A trigger as scripts see it: the named settings that `settings.rs` packs, and its tally.
--   last        the newest position that it has given out
--   bytes       about how much memory it takes, and `text_bytes` how much of that is texts
--   accepted, hour, accepted_in_hour  deliveries since it was created, and in the last hour that had any
--   dropped     the serials of routes that are gone, and whose runs are still being removed
--   archived_to, archived_bytes  the last position that has moved to the archive, and what it takes there; or nil
--   is_probed   see id_index.lua
--@include shared
--@include tally
--@include writes

local Trigger = {}
do
  local NEW_TALLY = cmsgpack.pack(0, 0, 0, 0, 0, 0, {})

  function Trigger.open(settings, tally)
    local last, bytes, text_bytes, accepted, hour, accepted_in_hour, dropped, archived_to, archived_bytes, is_probed =
      cmsgpack.unpack(tally or NEW_TALLY)
    trigger = backed_by(settings, {
      last = last, bytes = bytes, text_bytes = text_bytes, accepted = accepted, hour = hour, accepted_in_hour = accepted_in_hour,
      dropped = dropped, archived_to = archived_to, archived_bytes = archived_bytes, is_probed = is_probed,
      counted_last = last, counted_bytes = bytes, counted_archived = archived_bytes,
      -- What libraries have read of it in this call.
      loaded_routes = {}, frames = {}, splits = {}, texts = {}, parts = {}, callbacks = {}, changes = {},
    })
    trigger.counted_queue = trigger.queue
    return trigger
  end

  -- Makes it the current one. Returns nil if there is no such trigger.
  function Trigger.load()
    local settings, tally = unpack(redis.call('HMGET', keys.state, 'settings', 'tally'))
    trigger = nil
    return settings and Trigger.open(settings, tally) or nil
  end

  -- A preset's window can change with a release, while the trigger stays as it was stored.
  function Trigger.follow_window(dedupe_ms)
    if dedupe_ms == trigger.dedupe_ms then return end
    local settings = cmsgpack.unpack(Writes.read_state('settings'))
    settings.dedupe_ms, trigger.dedupe_ms = dedupe_ms, dedupe_ms
    Writes.state('settings', cmsgpack.pack(settings))
    Trigger.sweep_by(now_ms)
  end

  function Trigger.sweep_timer(id)
    return id .. ':sweep'
  end

  -- Has sweep.lua visit it at this time, or sooner.
  function Trigger.sweep_by(due_ms)
    trigger.sweep_ms = math.min(trigger.sweep_ms or due_ms, due_ms)
  end

  -- The ranking serves only to find large triggers, so small changes are not written to it.
  local function rank_of(bytes)
    return bytes < 65536 and math.ceil(math.log(bytes + 1)) or 100 + math.floor(bytes / 65536)
  end

  local function rank_size(bytes, counted)
    local member = 'size %s %016d %s'
    Writes.member(keys.sizes, trigger.id, bytes > 0 and digits(bytes))
    if counted > 0 then Writes.member(keys.ranks, string.format(member, trigger.namespace, rank_of(counted), trigger.id)) end
    if bytes > 0 then Writes.member(keys.ranks, string.format(member, trigger.namespace, rank_of(bytes), trigger.id), '0') end
  end

  local function count_archived(bytes, counted)
    Tally.add_usage(trigger.namespace .. ' archived', bytes - counted)
    Tally.add_bytes(trigger.counted_queue, 'archived_bytes', -counted)
    Tally.add_bytes(trigger.queue, 'archived_bytes', bytes)
    if bytes ~= counted then Writes.member(keys.archived, trigger.id, bytes > 0 and digits(bytes)) end
  end

  Writes.before_commit(function()
    local bytes, counted = math.max(trigger.bytes, 0), trigger.counted_bytes
    Writes.state('tally', cmsgpack.pack(trigger.last, bytes, trigger.text_bytes, trigger.accepted, trigger.hour,
      trigger.accepted_in_hour, trigger.dropped, trigger.archived_to, trigger.archived_bytes, trigger.is_probed))
    Tally.add_usage(trigger.namespace, bytes - counted)
    Tally.add_bytes(trigger.counted_queue, 'bytes', -counted)
    Tally.add_bytes(trigger.queue, 'bytes', bytes)
    if trigger.archived_to then count_archived(trigger.archived_bytes, trigger.counted_archived or 0) end
    Tally.group_changes()
    if rank_of(bytes) ~= rank_of(counted) or trigger.ranks_afresh then rank_size(bytes, counted) end
    if trigger.last > trigger.counted_last then Writes.member(keys.recent, trigger.id, digits(trigger.last)) end
    if trigger.is_purgeable then Writes.member(keys.purgeables, trigger.id, digits(math.max(bytes, 1))) end
    if trigger.sweep_ms then redis.call('ZADD', keys.due, 'LT', trigger.sweep_ms, Trigger.sweep_timer(trigger.id)) end
  end)

  -- Ends a call that has changed one trigger.
  function Trigger.save()
    Writes.commit()
    Tally.flush()
  end
end
