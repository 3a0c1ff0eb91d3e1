#!lua flags=allow-oom
-- Stores messages from another partition's outbox; see accept.lua. Large bodies follow the envelopes, in order.
--
-- The request adds `source`, that partition; `ids`, each message's outbox id in sortable form; and `floor`, the oldest
-- id that was still in the outbox. What is below a floor has been forwarded, and the ids stored from there on are
-- remembered, so a repeat is known whoever sent it first.
-- If a queue is gone, nothing is stored and the result is { stale = its id }, so that the caller can route anew.
local Accept = require("accept")
local Call = require("call")
local Flow = require("flow")
local Keys = require("keys")

-- Records the request's ids, and returns the positions of those that were known.
local function remember(request)
  local packed = redis.call("HGET", Keys.forwarded, request.source)
  local record = packed and cmsgpack.unpack(packed) or { floor = "", ids = {} }
  local floor = record.floor > request.floor and record.floor or request.floor
  local known, ids, repeats = {}, {}, {}
  for _, id in ipairs(record.ids) do
    if id >= floor then
      known[id], ids[#ids + 1] = true, id
    end
  end
  for position, id in ipairs(request.ids) do
    if known[id] or id < floor then
      repeats[position] = true
    else
      ids[#ids + 1] = id
    end
  end
  -- Written for a repeat too, or the WAIT behind it would cover nothing.
  redis.call("HSET", Keys.forwarded, request.source, cmsgpack.pack({ floor = floor, ids = ids }))
  return repeats
end

return Call.run(function(request)
  for _, target in ipairs(request.targets) do
    if not Flow.open(target.queue) then
      return { stale = target.queue }
    end
  end
  for index = #request.bodies, 1, -1 do
    redis.call("SET", request.bodies[index].key, table.remove(ARGV))
  end
  request.forwarded = true
  return Accept.batch(request, remember(request))
end)
