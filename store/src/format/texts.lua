-- Errors, filters' reasons and routes' styles. Many runs have the same, so each is kept once, with a count of its users.
--@include parts

local Texts = { NOT_KEPT = '--------' }
do
  -- What a trigger may hold of them when there is no room to spare.
  local TIGHT_BYTES = 65536

  local function entry_of(id)
    if not trigger.texts[id] then
      local users = tonumber(Writes.read_state('text:' .. id))
      trigger.texts[id] = { users = users or 0, was_kept = users ~= nil, is_changed = false }
    end
    return trigger.texts[id]
  end

  function Texts.get(id)
    if id == '' then return '' end
    if id == Texts.NOT_KEPT then return '(not kept, for lack of room)' end
    return Parts.get('text', id) or ''
  end

  local function is_new(entry)
    return not entry.was_kept and not entry.is_changed
  end

  -- For one whose id is known.
  function Texts.keep(id, text, users)
    local entry = entry_of(id)
    if is_new(entry) then
      Parts.set('text', id, text)
      trigger.text_bytes = trigger.text_bytes + held_bytes(#text)
    end
    entry.users, entry.is_changed = entry.users + users, true
  end

  -- Returns its id, which is '' for ''. A new one that `is_spare` is turned away much sooner, to leave room for errors.
  function Texts.use(text, users, is_tight, is_spare)
    if text == '' then return '' end
    local digest = redis.sha1hex(text)
    local id = struct.pack('>I4I4', tonumber(string.sub(digest, 1, 8), 16), tonumber(string.sub(digest, 9, 16), 16))
    local lacks_room = is_tight and trigger.text_bytes > (is_spare and TIGHT_BYTES / 4 or TIGHT_BYTES)
    if lacks_room and is_new(entry_of(id)) then return Texts.NOT_KEPT end
    Texts.keep(id, text, users)
    return id
  end

  function Texts.release(id, users)
    if id == '' or id == Texts.NOT_KEPT then return end
    local entry = entry_of(id)
    entry.users, entry.is_changed = entry.users - users, true
  end

  Writes.before_commit(function()
    for id, entry in pairs(trigger.texts) do
      if entry.is_changed then
        Writes.state('text:' .. id, entry.users > 0 and string.format('%010d', entry.users) or nil, entry.was_kept and 10 or 0)
        if entry.users <= 0 then
          trigger.text_bytes = trigger.text_bytes - held_bytes(#Texts.get(id))
          Parts.set('text', id)
        end
      end
    end
  end)
end
