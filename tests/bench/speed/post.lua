-- wrk script for one thread: signed POSTs of the file `body`.
-- Arguments: the signature in hex, and 8 hex digits that set this run's delivery ids apart.
local head, tail
local n = 0

function init(args)
  local request = wrk.format("POST", nil, {
    ["Content-Type"] = "application/json",
    ["X-GitHub-Event"] = "push",
    ["X-GitHub-Delivery"] = args[2] .. "-0000-4000-8000-@ID@",
    ["X-Hub-Signature-256"] = "sha256=" .. args[1],
  }, assert(io.open("body", "rb")):read("*a"))
  head, tail = request:match("^(.-)@ID@(.*)$")
end

function request()
  n = n + 1
  return head .. string.format("%012x", n) .. tail
end

-- There is no response() hook, as it slows wrk down. `status` counts replies of 400 and above.
function done(summary)
  local errors = summary.errors
  print(string.format('{"requests":%d,"seconds":%.3f,"failures":%d}', summary.requests, summary.duration / 1e6,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
