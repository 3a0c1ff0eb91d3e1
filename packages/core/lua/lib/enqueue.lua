-- Adds messages to a queue: to a lane at once, or to its delayed messages until they are due.
local Bodies = require("bodies")
local Envelope = require("envelope")
local Keys = require("keys")
local Lanes = require("lanes")
local Pack = require("pack")
local Queue = require("queue")
local now = require("clock")

local Enqueue = {}

local band, unpackBytes = bit.band, struct.unpack
local HIGHEST_NORMAL_QUORUM_PRIORITY = 4

local function laneFor(settings, priority)
  if settings.maxPriority then
    return math.min(priority, settings.maxPriority)
  end
  return settings.type == "quorum" and priority > HIGHEST_NORMAL_QUORUM_PRIORITY and 1 or 0
end

local function delay(queue, envelope)
  local state = queue.state
  state.serial = state.serial + 1
  -- Fixed width, so that messages due in the same millisecond keep their order.
  local ref = string.format("d%014x", state.serial)
  local dueAt = now + Envelope.delay(envelope)
  redis.call("HSET", Keys.part(queue, "delayed"), ref, envelope)
  redis.call("ZADD", Keys.part(queue, "delays"), dueAt, ref)
  state.delayed = state.delayed + 1
  Queue.wakeAt(queue, dueAt)
  return ref
end

-- Returns a function that adds a message or pack, and returns the count of messages in it.
-- `staged` is the message's large body, if it has one; `due` skips its delay.
function Enqueue.writer(queue)
  local state, settings = queue.state, queue.settings
  -- Ids must rise even if the clock is set back.
  state.clock = math.max(now, state.clock)
  local enqueuedAt = state.clock
  local idPattern = string.format("%d-*", enqueuedAt)
  local lastPriority, lane, key

  return function(envelope, staged, due)
    local flags, priority, size = unpackBytes(">xBBI4", envelope)
    local ref, count
    if flags ~= 0 and Pack.is(envelope) then
      count = Pack.count(envelope)
      priority, size = 0, Pack.bodyBytes(envelope, 0, count)
    end
    if flags ~= 0 and not due and band(flags, Envelope.DELAY) ~= 0 then
      ref = delay(queue, envelope)
    else
      if priority ~= lastPriority then
        lastPriority, lane = priority, Lanes.open(queue, laneFor(settings, priority))
        key = Lanes.key(queue, lane)
        if settings.messageTtlMs then
          Queue.wakeAt(queue, enqueuedAt + settings.messageTtlMs)
        end
      end
      local id = redis.call("XADD", key, idPattern, "m", envelope)
      lane.fresh = lane.fresh + (count or 1)
      state.readyBytes = state.readyBytes + size
      if flags == 0 or count then
        lane.packed = lane.packed + (count or 0)
        return count or 1
      end
      ref = Lanes.ref(lane, id)
      local ttl = Envelope.ttl(envelope)
      if ttl then
        redis.call("ZADD", Keys.part(queue, "expiries"), enqueuedAt + ttl, ref)
        Queue.wakeAt(queue, enqueuedAt + ttl)
      end
    end
    if staged then
      Bodies.adopt(queue, ref, staged)
    end
    return 1
  end
end

-- Takes a message out of the delayed ones. Returns its envelope and its large body, ready to be adopted.
function Enqueue.takeDelayed(queue, ref)
  local envelope = redis.call("HGET", Keys.part(queue, "delayed"), ref)
  if not envelope then
    return nil
  end
  redis.call("HDEL", Keys.part(queue, "delayed"), ref)
  redis.call("ZREM", Keys.part(queue, "delays"), ref)
  queue.state.delayed = queue.state.delayed - 1
  return envelope, Envelope.isExternal(envelope) and { key = Bodies.detach(queue, ref), uses = 1 } or nil
end

return Enqueue
