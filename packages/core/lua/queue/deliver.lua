-- Hands a queue's next messages to one subscription: puts them in its batch, and counts them as held.
local Batches = require("queue/batches")
local Budget = require("base/budget")
local Context = require("base/context")
local Envelope = require("base/envelope")
local Expiry = require("features/expiry")
local Failover = require("features/failover")
local Ordering = require("features/ordering")
local Queue = require("queue/queue")
local Store = require("store/store")

-- A delivery takes up its envelope's bytes in the subscription's window, plus some for its bookkeeping.
-- Large bodies are fetched apart from the batches, so they weigh less.
local Deliver = { OVERHEAD_BYTES = 256, EXTERNAL_WEIGHT = 1 / 8 }

-- Returns the count of messages, the bytes of their envelopes, and those of their bodies and of the large ones.
local function addToBatch(queue, batch, messages)
  local refs, pieces = batch.refs, batch.pieces
  local count, envelopeBytes, bodyBytes, externalBytes = 0, 0, 0, 0
  for index = 1, #messages do
    local message = messages[index]
    refs[#refs + 1], pieces[#pieces + 1] = message.ref, message.envelope
    if message.marks > 0 then
      local notes = Batches.notes(batch)
      notes.marks = notes.marks or {}
      notes.marks[tostring(batch.count + count)] = message.marks
      queue.state.redelivered = queue.state.redelivered + 1
    end
    if message.flags ~= 0 and Envelope.isExternal(message.envelope) then
      externalBytes, Batches.notes(batch).bodyPrefix = externalBytes + message.size, Store.bodyKey(queue, "")
    end
    count, envelopeBytes, bodyBytes =
      count + (message.count or 1), envelopeBytes + #message.envelope, bodyBytes + message.size
  end
  batch.count = batch.count + count
  return count, envelopeBytes, bodyBytes, externalBytes
end

local function handOver(queue, subscription, messages)
  local state, batch = queue.state, Batches.open(queue, subscription)
  local count, envelopeBytes, bodyBytes, externalBytes = addToBatch(queue, batch, messages)
  local cost = envelopeBytes + count * Deliver.OVERHEAD_BYTES + math.floor(externalBytes * Deliver.EXTERNAL_WEIGHT)
  batch.cost = batch.cost + cost
  subscription.room, subscription.held = subscription.room - cost, subscription.held + count
  state.held, state.delivered, state.readyBytes =
    state.held + count, state.delivered + count, state.readyBytes - bodyBytes
  Budget.deliveries, Budget.deliveryBytes = Budget.deliveries - count, Budget.deliveryBytes - envelopeBytes

  local deadline = Context.now + (subscription.timeoutMs or queue.settings.consumerTimeoutMs)
  if not state.timeoutCheckAt or deadline < state.timeoutCheckAt then
    state.timeoutCheckAt = deadline
    Queue.wakeAt(queue, deadline)
  end
  return count
end

-- Delivers up to `wanted` messages, and returns how many. It may have made headway and still return 0.
function Deliver.some(queue, subscription, wanted)
  -- Both are nil on a plain queue.
  local isOrdered, doubtfulUntil = queue.settings.orderedBy, queue.state.doubtfulUntil
  -- A read has a price of its own, whatever it returns.
  Budget.deliveries = Budget.deliveries - 2
  local messages, areFresh = Store.take(queue, subscription.id, wanted, isOrdered and math.huge or doubtfulUntil)
  if isOrdered and areFresh then
    -- Locks, and messages that are read only to be set aside, are extra work.
    Budget.deliveries = Budget.deliveries - #messages
    messages = Ordering.admit(queue, messages)
  end
  if #messages == 0 then
    return 0
  elseif doubtfulUntil then
    Failover.flagDoubtful(queue, messages)
  end
  Expiry.stopTimers(queue, messages)
  return handOver(queue, subscription, messages)
end

return Deliver
