-- The frame around every call to a partition, which makes it safe to repeat.
--
-- KEYS: the partition's gate.
-- ARGV: the caller's session or "", the caller's lane or "", the lane's sequence number, the connection's token,
--       the node's promotion token, the request as JSON, then any envelopes.
-- Reply: the result as JSON, the caller's delivery frames, and any envelopes that the result refers to.
--
-- A lane has one call in flight. Its record keeps the last sequence number and result, so a repeat is answered from
-- the record, and a copy that was overtaken is refused.
local Inbox = require("inbox")
local Keys = require("keys")
local Queue = require("queue")

local Call = { session = ARGV[1], link = ARGV[4], FIRST_ENVELOPE = 7, attachments = {} }

local lane, sequence = ARGV[2], ARGV[3]
-- Well past the longest deadline, after which no repeat is sent.
local RECORD_LIFE_MS = "600000"

local function recall()
  local record = redis.call("GET", Keys.callRecord(lane))
  local last, result = string.match(record or "", "^(%d+) (.*)$")
  if last and tonumber(last) > tonumber(sequence) then
    error(redis.error_reply("STALE a later call of this lane has run"))
  end
  return last == sequence and result or nil
end

function Call.run(handle)
  local result = lane ~= "" and recall()
  if not result then
    result = cjson.encode(handle(cjson.decode(ARGV[6])))
    Queue.saveAll()
  end
  -- A repeat writes too, or the WAIT behind it would cover nothing.
  if lane ~= "" then
    redis.call("SET", Keys.callRecord(lane), sequence .. " " .. result, "PX", RECORD_LIFE_MS)
  end
  return { result, Inbox.flush(), Call.attachments }
end

-- Runs a list of { op = name, ... } requests through the functions of those names.
function Call.runEach(operations)
  return Call.run(function(requests)
    local results = {}
    for index, request in ipairs(requests) do
      results[index] = operations[request.op](request)
    end
    return results
  end)
end

return Call
