-- Puts messages that a subscription has been given into its frame, and counts them as held.
local Browse = require("browse")
local Budget = require("budget")
local Envelope = require("envelope")
local Inbox = require("inbox")
local Keys = require("keys")
local Lanes = require("lanes")
local Messages = require("messages")
local Pack = require("pack")
local Queue = require("queue")
local now = require("clock")

-- A delivery takes up its envelope's bytes in the subscription's window, plus some for its bookkeeping.
-- Large bodies are fetched apart from the frames, so they weigh less.
local Handover = { OVERHEAD_BYTES = 256, EXTERNAL_WEIGHT = 1 / 8 }

local band, unpackBytes = bit.band, struct.unpack

-- Whether the entry may have been delivered by a primary that has since failed.
function Handover.isDoubtful(queue, id)
  return queue.state.doubtfulUntil and Lanes.timeOf(id) <= queue.state.doubtfulUntil
end

local function account(queue, subscription, frame, count, frameBytes, bodyBytes, externalBytes)
  local state = queue.state
  local cost = frameBytes + count * Handover.OVERHEAD_BYTES + math.floor(externalBytes * Handover.EXTERNAL_WEIGHT)
  frame.count = frame.count + count
  frame.head.cost = frame.head.cost + cost
  subscription.room = subscription.room - cost
  subscription.held = subscription.held + count
  state.held = state.held + count
  state.delivered = state.delivered + count
  state.readyBytes = state.readyBytes - bodyBytes
  Budget.deliveries = Budget.deliveries - count
  Budget.deliveryBytes = Budget.deliveryBytes - frameBytes

  local deadline = now + (subscription.timeoutMs or queue.settings.consumerTimeoutMs)
  if not state.timeoutCheckAt or deadline < state.timeoutCheckAt then
    state.timeoutCheckAt = deadline
    Queue.wakeAt(queue, deadline)
  end
  return count
end

local function addMarks(queue, frame, entries, pending)
  for index, entry in ipairs(entries) do
    local marks = pending and Browse.marksOf(pending[index]) or 0
    if Handover.isDoubtful(queue, entry[1]) then
      marks = marks - marks % 2 + Messages.REDELIVERED
    end
    if marks > 0 then
      frame.head.marks = frame.head.marks or {}
      frame.head.marks[tostring(frame.count + index - 1)] = marks
      queue.state.redelivered = queue.state.redelivered + 1
    end
  end
end

-- `pending` has the entries' rows in the pending list, if they have been read before. Returns their count.
function Handover.entries(queue, subscription, lane, entries, pending)
  if #entries == 0 then
    return 0
  end
  local frame = Inbox.frameFor(subscription)
  local refs, pieces = frame.refs, frame.pieces
  local offset, suffix = #refs, Lanes.ref(lane, "")
  local frameBytes, bodyBytes, externalBytes, timed = 0, 0, 0, {}
  for index = 1, #entries do
    local entry = entries[index]
    local ref, envelope = entry[1], entry[2][2]
    if suffix ~= "" then
      ref = ref .. suffix
    end
    refs[offset + index] = ref
    pieces[offset + index] = envelope
    local flags, size = unpackBytes(">xBxI4", envelope)
    bodyBytes = bodyBytes + size
    frameBytes = frameBytes + #envelope
    if flags ~= 0 then
      timed[#timed + 1] = band(flags, Envelope.TTL) ~= 0 and ref or nil
      if band(flags, Envelope.EXTERNAL) ~= 0 then
        externalBytes = externalBytes + size
        frame.head.bodyPrefix = Keys.body(queue, "")
      end
    end
  end
  if #timed > 0 then
    redis.call("ZREM", Keys.part(queue, "expiries"), unpack(timed))
  end
  if pending or Handover.isDoubtful(queue, entries[1][1]) then
    addMarks(queue, frame, entries, pending)
  end
  return account(queue, subscription, frame, #entries, frameBytes, bodyBytes, externalBytes)
end

-- A whole pack is passed on as it is, header and all, which saves Lua a copy.
function Handover.members(queue, subscription, ref, pack, first, count)
  local frame = Inbox.frameFor(subscription)
  local piece, place = count == Pack.count(pack) and pack or Pack.slice(pack, first, count), #frame.refs + 1
  frame.refs[place], frame.pieces[place] = string.format("%s:%d:%d", ref, first, count), piece
  return account(queue, subscription, frame, count, #piece, Pack.bodyBytes(pack, first, count), 0)
end

return Handover
