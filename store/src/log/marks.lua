-- How far an operation has come in a trigger. A mark is written in the same command as the runs of a step, so no
-- crash can part the two.
--   fence       drawn by the dispatcher that last opened the mark. Only steps that have it are taken
--   progress    as of the last step, which only Rust reads; or ''
--   done, left  that step's runs, if only its script could count them
-- A step is its operation's id, its fence and its progress, packed.
--@include writes

local Marks = {}

function Marks.field_of(operation)
  return 'operation:' .. operation
end

function Marks.get(operation)
  local packed = Writes.read_state(Marks.field_of(operation))
  if packed then return cmsgpack.unpack(packed) end
end

function Marks.allows(step)
  local operation, fence = unpack(cmsgpack.unpack(step))
  return Marks.get(operation) == fence
end

function Marks.advance(step, done, left)
  local operation, fence, progress = unpack(cmsgpack.unpack(step))
  Writes.state(Marks.field_of(operation), cmsgpack.pack(fence, progress, done, left))
end
