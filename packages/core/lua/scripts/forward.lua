#!lua flags=allow-oom
-- Stores messages from another partition's outbox; see accept.lua. The request adds `source`, that partition, and
-- `ids`, each message's outbox id in sortable form. An outbox is forwarded in order, so the last id stored from it
-- tells which messages are repeats, whoever sent them first. Large bodies follow the envelopes, in order.
-- If a queue is gone, nothing is stored and the result is { stale = its id }, so that the caller can route anew.
local Accept = require("accept")
local Call = require("call")
local Flow = require("flow")
local Keys = require("keys")

return Call.run(function(request)
  for _, target in ipairs(request.targets) do
    if not Flow.open(target.queue) then
      return { stale = target.queue }
    end
  end
  local ids = request.ids
  local last = redis.call("HGET", Keys.forwarded, request.source) or ""
  local first = 1
  while ids[first] and ids[first] <= last do
    first = first + 1
  end
  local bodies = request.bodies or {}
  for index = #bodies, 1, -1 do
    redis.call("SET", bodies[index].key, table.remove(ARGV))
  end
  -- Written for a repeat too, or the WAIT behind it would cover nothing.
  redis.call("HSET", Keys.forwarded, request.source, ids[first] and ids[#ids] or last)
  request.forwarded = true
  return Accept.batch(request, first)
end)
