-- Messages that were published with a delay. They wait outside the lanes, and join the queue's end when they are due.
local Bodies = require("bodies")
local Budget = require("budget")
local Envelope = require("envelope")
local Keys = require("keys")
local Queue = require("queue")
local now = require("clock")

local Delays = {}

-- Sets a message aside and returns its ref. `Delays.save` must follow.
function Delays.add(queue, envelope)
  local state = queue.state
  state.serial, state.delayed = state.serial + 1, state.delayed + 1
  -- Fixed width, so that messages due in the same millisecond keep their order.
  local ref = string.format("d%014x", state.serial)
  local dueAt = now + Envelope.delay(envelope)
  local unsaved = queue.unsavedDelays or { envelopes = {}, times = {} }
  queue.unsavedDelays = unsaved
  if dueAt ~= unsaved.dueAt then
    unsaved.dueAt, unsaved.score = dueAt, string.format("%d", dueAt)
  end
  local count = #unsaved.times
  unsaved.envelopes[count + 1], unsaved.envelopes[count + 2] = ref, envelope
  unsaved.times[count + 1], unsaved.times[count + 2] = unsaved.score, ref
  return ref
end

function Delays.save(queue)
  local unsaved = queue.unsavedDelays
  queue.unsavedDelays = nil
  redis.call("HSET", Keys.part(queue, "delayed"), unpack(unsaved.envelopes))
  redis.call("ZADD", Keys.part(queue, "delays"), unpack(unsaved.times))
  Queue.wakeAt(queue, tonumber(redis.call("ZRANGE", Keys.part(queue, "delays"), "0", "0", "WITHSCORES")[2]))
end

-- Takes messages out, and calls `visit` with each one's envelope and its large body, ready to be adopted.
-- Returns how many there were.
function Delays.take(queue, refs, visit)
  local envelopes = redis.call("HMGET", Keys.part(queue, "delayed"), unpack(refs))
  redis.call("HDEL", Keys.part(queue, "delayed"), unpack(refs))
  local count = redis.call("ZREM", Keys.part(queue, "delays"), unpack(refs))
  queue.state.delayed = queue.state.delayed - count
  for index, envelope in ipairs(envelopes) do
    if envelope then
      Budget.spend(envelope)
      visit(envelope, Envelope.isExternal(envelope) and { key = Bodies.detach(queue, refs[index]), uses = 1 } or nil)
    end
  end
  return count
end

function Delays.discard(queue, refs)
  if #refs == 0 then
    return 0
  end
  return Delays.take(queue, refs, function(_, body)
    if body then
      redis.call("UNLINK", body.key)
    end
  end)
end

return Delays
