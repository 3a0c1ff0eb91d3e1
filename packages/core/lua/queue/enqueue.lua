-- Adds messages to a queue: to its end at once, or to its delayed messages until they are due.
local Budget = require("base/budget")
local Context = require("base/context")
local Envelope = require("base/envelope")
local Expiry = require("features/expiry")
local Queue = require("queue/queue")
local ReadAhead = require("features/read-ahead")
local Store = require("store/store")

local Enqueue = {}

local HIGHEST_NORMAL_QUORUM_PRIORITY = 4

local function priorityIn(settings, priority)
  if settings.maxPriority then
    return math.min(priority, settings.maxPriority)
  end
  return settings.type == "quorum" and priority > HIGHEST_NORMAL_QUORUM_PRIORITY and 1 or 0
end

local function append(queue, entry, body, flags, priority, bytes, count)
  local state, settings = queue.state, queue.settings
  -- The largest envelope since the queue was last empty bounds what one read can bring.
  local isEmpty = state.readyBytes + state.held + state.waiting == 0 and Queue.ready(queue) == 0
  state.largest = math.max(isEmpty and 0 or state.largest, math.ceil(#entry / count))
  local ref = Store.append(queue, priorityIn(settings, priority), entry, count, body)
  state.readyBytes = state.readyBytes + bytes
  local ownTtl = flags ~= 0 and count == 1 and Envelope.ttl(entry) or nil
  if ownTtl or settings.messageTtlMs then
    Expiry.startTimer(queue, ref, ownTtl)
    ReadAhead.noteTtl(queue, ownTtl)
    return true
  end
end

-- Adds a newly published entry, with its large body if it has one.
function Enqueue.add(queue, entry, body)
  local flags, priority, bytes, count = Store.measure(entry)
  local settings = queue.settings
  if flags ~= 0 and bit.band(flags, Envelope.DELAY) ~= 0 then
    Queue.wakeAt(queue, Store.delayed.add(queue, entry, Context.now, body))
  elseif append(queue, entry, body, flags, priority, bytes, count) or settings.maxLength or settings.maxLengthBytes then
    Budget.earn(entry, count)
  end
  queue.state.published = queue.state.published + count
end

-- Adds an entry whose delay is over.
function Enqueue.addDue(queue, entry, body)
  append(queue, entry, body, Store.measure(entry))
end

return Enqueue
