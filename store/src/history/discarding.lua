-- Removes runs at an operator's word.
--@include forgetting
--@include removal

local Discarding = {}
do
  local function has_runs(position)
    for _, route in ipairs(Routes.all()) do
      if Blocks.get(route, position) then return true end
    end
  end

  function Discarding.remove(route, run)
    remove_runs(route, run)
    Tally.report(route, run, 'discarded')
  end

  -- Unless another run has it. `split` is the first position of the split whose id it is, or 0.
  function Discarding.free_id(position, digests, split)
    if digests == '' then return end
    if split > 0 then
      if not next(Deliveries.get_split(split).routes) then Forgetting.free(digests, split) end
    elseif not has_runs(position) then
      Forgetting.free(digests, position)
    end
  end
end
