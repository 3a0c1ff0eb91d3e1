-- Hands a queue's next messages to one subscription.
local Budget = require("budget")
local Envelope = require("envelope")
local Inbox = require("inbox")
local Keys = require("keys")
local Lanes = require("lanes")
local Messages = require("messages")
local Ordering = require("ordering")
local Queue = require("queue")
local now = require("clock")

local Deliver = {}

local GROUP = Lanes.GROUP
local band, unpackBytes = bit.band, struct.unpack

-- A delivery takes up its envelope's bytes in the subscription's window, plus this much for its bookkeeping.
Deliver.OVERHEAD_BYTES = 128
-- Large bodies are fetched apart from the frames, so they weigh less on the window.
local EXTERNAL_WEIGHT = 1 / 8

local function setMarks(frame, position, marks)
  frame.head.marks = frame.head.marks or {}
  frame.head.marks[tostring(position)] = marks
end

local function send(queue, subscription, lane, entries, pending)
  local state = queue.state
  local frame = Inbox.frameFor(subscription)
  local refs, parts = frame.refs, frame.parts
  local offset, count = #refs, #entries
  local suffix = Lanes.ref(lane, "")
  local bodyBytes, inlineBytes, externalBytes, timed = 0, 0, 0, nil

  for index = 1, count do
    local entry = entries[index]
    local ref, envelope = entry[1], entry[2][2]
    if suffix ~= "" then
      ref = ref .. suffix
    end
    refs[offset + index] = ref
    parts[offset + index + 1] = envelope
    local flags, size = unpackBytes(">xBxI4", envelope)
    bodyBytes = bodyBytes + size
    inlineBytes = inlineBytes + #envelope
    if flags ~= 0 then
      if band(flags, Envelope.TTL) ~= 0 then
        timed = timed or {}
        timed[#timed + 1] = ref
      end
      if band(flags, Envelope.EXTERNAL) ~= 0 then
        externalBytes = externalBytes + size
        frame.head.bodyPrefix = Keys.body(queue, "")
      end
    end
  end
  if timed then
    redis.call("ZREM", Keys.part(queue, "expiries"), unpack(timed))
  end

  local doubtful = state.doubtfulUntil and Lanes.timeOf(entries[1][1]) <= state.doubtfulUntil
  if pending or doubtful then
    for index = 1, count do
      local marks = pending and Messages.marksOf(pending[index]) or 0
      if doubtful and Lanes.timeOf(entries[index][1]) <= state.doubtfulUntil then
        marks = marks - marks % 2 + Messages.REDELIVERED
      end
      if marks > 0 then
        setMarks(frame, offset + index - 1, marks)
        state.redelivered = state.redelivered + 1
      end
    end
  end

  local cost = inlineBytes + count * Deliver.OVERHEAD_BYTES + math.floor(externalBytes * EXTERNAL_WEIGHT)
  frame.head.cost = frame.head.cost + cost
  subscription.room = subscription.room - cost
  subscription.held = subscription.held + count
  state.held = state.held + count
  state.delivered = state.delivered + count
  state.readyBytes = state.readyBytes - bodyBytes
  Budget.deliveryBytes = Budget.deliveryBytes - inlineBytes
end

local function claimReturned(queue, subscription, lane, count)
  local key = Lanes.key(queue, lane)
  local pending = redis.call("XPENDING", key, GROUP, "-", "+", count, "returned")
  local ids = {}
  for index = 1, #pending do
    ids[index] = pending[index][1]
  end
  lane.returned = lane.returned - count
  return redis.call("XCLAIM", key, GROUP, subscription.id, "0", unpack(ids)), pending
end

local function readFresh(queue, subscription, lane, count)
  local key = Lanes.key(queue, lane)
  local entries = redis.call("XREADGROUP", "GROUP", GROUP, subscription.id, "COUNT", count, "STREAMS", key, ">")[1][2]
  lane.fresh = lane.fresh - count
  lane.cursor = entries[#entries][1]
  if queue.settings.orderedBy then
    -- Locks, and entries that are read only to be set aside, are extra work.
    Budget.deliveries = Budget.deliveries - count
    return Ordering.admit(queue, lane, entries)
  end
  return entries
end

local function armConsumerTimeout(queue, subscription)
  local state = queue.state
  local deadline = now + (subscription.timeoutMs or queue.settings.consumerTimeoutMs)
  if not state.timeoutCheckAt or deadline < state.timeoutCheckAt then
    state.timeoutCheckAt = deadline
    Queue.wakeAt(queue, deadline)
  end
end

-- Reads up to `wanted` messages from the first lane that has any, and returns how many were delivered.
function Deliver.some(queue, subscription, wanted)
  for _, lane in ipairs(queue.state.lanes) do
    local entries, pending
    if lane.returned > 0 then
      entries, pending = claimReturned(queue, subscription, lane, math.min(wanted, lane.returned))
    elseif lane.fresh > 0 then
      entries = readFresh(queue, subscription, lane, math.min(wanted, lane.fresh))
    end
    if entries then
      -- A read has a price of its own, whatever it returns.
      Budget.deliveries = Budget.deliveries - #entries - 2
      if #entries > 0 then
        send(queue, subscription, lane, entries, pending)
        armConsumerTimeout(queue, subscription)
      end
      return #entries
    end
  end
  return 0
end

return Deliver
