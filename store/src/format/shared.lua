-- Unpacking a table with names is slow, and the triggers of one call mostly have the same ones.
local unpacked = {}

-- Has `own` take the fields that it lacks from a packed table, which nothing may change.
local function backed_by(packed, own)
  local shared = unpacked[packed]
  if not shared then
    shared = cmsgpack.unpack(packed)
    shared.__index, unpacked[packed] = shared, shared
  end
  return setmetatable(own, shared)
end
