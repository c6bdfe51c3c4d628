-- Unpacking a table with names is slow, and the triggers of one call mostly have routes and batches of one shape.
-- Adding to such a table is slow too, since it is made anew as it grows.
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
