-- Adds messages to a queue: to a lane at once, or to its delayed messages until they are due.
local Bodies = require("bodies")
local Delays = require("delays")
local Envelope = require("envelope")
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

-- Returns a function that adds a message or pack, and returns its count of messages and whether it has a TTL.
-- `staged` is the message's large body, if it has one; `due` skips its delay.
function Enqueue.writer(queue)
  local state, settings = queue.state, queue.settings
  -- Ids must rise even if the clock is set back.
  state.clock = math.max(now, state.clock)
  local enqueuedAt = state.clock
  local idPattern = string.format("%d-*", enqueuedAt)
  local lastPriority, lane, key
  if Queue.ready(queue) + state.held + state.waiting == 0 then
    state.largest = 0
  end

  return function(envelope, staged, due)
    local flags, priority, size = unpackBytes(">xBBI4", envelope)
    local ref, count, ttl
    if flags ~= 0 and Pack.is(envelope) then
      count = Pack.count(envelope)
      flags, priority = Envelope.header(Pack.lead(envelope))
      size = Pack.bodyBytes(envelope, 0, count)
    end
    if flags ~= 0 and not due and band(flags, Envelope.DELAY) ~= 0 then
      ref = Delays.add(queue, envelope)
    else
      if priority ~= lastPriority then
        lastPriority, lane = priority, Lanes.open(queue, laneFor(settings, priority))
        key = Lanes.key(queue, lane)
      end
      if settings.messageTtlMs then
        Queue.wakeAt(queue, enqueuedAt + settings.messageTtlMs)
      end
      local id = redis.call("XADD", key, idPattern, "m", envelope)
      if queue.added or count then
        Lanes.noteAdded(queue, lane, id, envelope, count)
      end
      lane.fresh = lane.fresh + (count or 1)
      state.readyBytes = state.readyBytes + size
      if #envelope > state.largest * (count or 1) then
        state.largest = math.ceil(#envelope / (count or 1))
      end
      if flags == 0 or count then
        lane.packed = lane.packed + (count or 0)
        return count or 1
      end
      ref, ttl = Lanes.ref(lane, id), Envelope.ttl(envelope)
      if ttl then
        Queue.expireAt(queue, ref, enqueuedAt + ttl)
      end
    end
    if staged then
      Bodies.adopt(queue, ref, staged)
    end
    return count or 1, ttl ~= nil
  end
end

return Enqueue
