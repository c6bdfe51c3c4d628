-- wrk script for one thread: signed POSTs of a corpus's bodies in turn. All but the delivery id is made beforehand.
-- Arguments: the corpus's file, and 8 hex digits that set this run's delivery ids apart, or none for no ids.
local heads, tails = {}, {}
local n = 0

function init(args)
  for line in io.lines(args[1]) do
    local event, signature, body = line:match("^(%S+) (%S+) (.*)$")
    local whole = wrk.format("POST", nil, {
      ["Content-Type"] = "application/json",
      ["X-GitHub-Event"] = event,
      ["X-GitHub-Delivery"] = args[2] and args[2] .. "-0000-4000-8000-@ID@",
      ["X-Hub-Signature-256"] = "sha256=" .. signature,
    }, body)
    local head, tail = whole:match("^(.-)@ID@(.*)$")
    heads[#heads + 1], tails[#heads + 1] = head or whole, tail
  end
end

function request()
  n = n + 1
  local i = n % #heads + 1
  return tails[i] and heads[i] .. string.format("%012x", n) .. tails[i] or heads[i]
end

-- There is no response() hook, as it slows wrk down. `status` counts replies of 400 and above.
function done(summary)
  local errors = summary.errors
  print(string.format('{"requests":%d,"seconds":%.3f,"failures":%d}', summary.requests, summary.duration / 1e6,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
