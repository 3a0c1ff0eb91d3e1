-- Finds, moves and removes single messages. Publishing, delivery and acks have batch paths of their own.
--
-- A message is { lane, id, ref, envelope, holder, marks }. Its holder is one of:
--   "fresh"     behind the group's cursor, never read
--   "returned"  pending under a reserved consumer and served first, oldest first
--   "blocked"   waiting for its ordering key
--   "waiting"   sitting out a retry delay
--   otherwise   the id of the subscription that it was delivered to
-- Marks live in the pending entry's delivery count, doubled so that the claim of a redelivery leaves them alone:
-- 1 for redelivered, 2 if its last consumer died, and 4 for each failed attempt.
local Bodies = require("bodies")
local Budget = require("budget")
local Envelope = require("envelope")
local Keys = require("keys")
local Lanes = require("lanes")
local Ordering = require("ordering")
local Queue = require("queue")

local Messages = { REDELIVERED = 1, ABANDONED = 2, ATTEMPT = 4 }

local GROUP = Lanes.GROUP

function Messages.marksOf(pending)
  return math.floor(pending[4] / 2)
end

local function describe(lane, entry, pending)
  local envelope = entry[2][2]
  Budget.spend(envelope)
  return {
    lane = lane,
    id = entry[1],
    ref = Lanes.ref(lane, entry[1]),
    envelope = envelope,
    holder = pending and pending[2] or "fresh",
    marks = pending and Messages.marksOf(pending) or 0,
  }
end

function Messages.find(queue, ref)
  local lane, id = Lanes.resolve(queue, ref)
  local key = lane and Lanes.key(queue, lane)
  local entry = key and redis.call("XRANGE", key, id, id)[1]
  return entry and describe(lane, entry, redis.call("XPENDING", key, GROUP, id, id, "1")[1])
end

-- Up to `count` of the holder's messages with ids from `first` to `last`, oldest first.
function Messages.list(queue, lane, holder, count, last, first)
  local key, messages = Lanes.key(queue, lane), {}
  if count <= 0 then
    return messages
  elseif holder == "fresh" then
    for index, entry in ipairs(redis.call("XRANGE", key, first or "(" .. lane.cursor, last or "+", "COUNT", count)) do
      messages[index] = describe(lane, entry)
    end
  else
    for index, pending in ipairs(redis.call("XPENDING", key, GROUP, first or "-", last or "+", count, holder)) do
      messages[index] = describe(lane, redis.call("XRANGE", key, pending[1], pending[1])[1], pending)
    end
  end
  return messages
end

Messages.READY_HOLDERS = { "returned", "blocked", "fresh" }

-- The next ready messages no newer than `last`, all from one lane and holder. Empty when there are none.
function Messages.head(queue, count, last)
  for _, lane in ipairs(queue.state.lanes) do
    for _, holder in ipairs(Messages.READY_HOLDERS) do
      if (lane[holder] or queue.state.blocked) > 0 then
        local messages = Messages.list(queue, lane, holder, count, last)
        if #messages > 0 then
          return messages
        end
      end
    end
  end
  return {}
end

function Messages.isReady(holder)
  return holder == "fresh" or holder == "returned" or holder == "blocked"
end

-- When the message expires, by its own TTL or the queue's.
function Messages.deadline(queue, message)
  local own, shared = Envelope.ttl(message.envelope), queue.settings.messageTtlMs
  local ttl = own and shared and math.min(own, shared) or own or shared
  return ttl and Lanes.timeOf(message.id) + ttl
end

-- Counts the message in or out of its holder's tallies; `change` is 1 or -1.
local function tally(queue, message, change)
  local state, holder = queue.state, message.holder
  if holder == "fresh" or holder == "returned" then
    message.lane[holder] = message.lane[holder] + change
  elseif holder == "blocked" or holder == "waiting" then
    state[holder] = state[holder] + change
  else
    state.held = state.held + change
    queue.subscriptions[holder].held = queue.subscriptions[holder].held + change
  end
  if Messages.isReady(holder) then
    local _, _, size = Envelope.header(message.envelope)
    state.readyBytes = state.readyBytes + change * size
  end
end

local function leave(queue, message)
  tally(queue, message, -1)
  if message.holder == "waiting" then
    redis.call("ZREM", Keys.part(queue, "retries"), message.ref)
  elseif Messages.isReady(message.holder) and Envelope.ttl(message.envelope) then
    redis.call("ZREM", Keys.part(queue, "expiries"), message.ref)
  end
end

local function reserve(queue, message, holder)
  leave(queue, message)
  local key = Lanes.key(queue, message.lane)
  redis.call("XCLAIM", key, GROUP, holder, "0", message.id, "RETRYCOUNT", message.marks * 2, "JUSTID")
  message.holder = holder
  tally(queue, message, 1)
end

-- Puts a delivered or waiting message back in its old place.
function Messages.restore(queue, message)
  reserve(queue, message, "returned")
  local deadline = Messages.deadline(queue, message)
  if deadline then
    Queue.wakeAt(queue, deadline)
    if Envelope.ttl(message.envelope) then
      redis.call("ZADD", Keys.part(queue, "expiries"), deadline, message.ref)
    end
  end
end

-- Sets a delivered message aside until `time`. It keeps its ordering key's lock.
function Messages.postpone(queue, message, time)
  reserve(queue, message, "waiting")
  redis.call("ZADD", Keys.part(queue, "retries"), time, message.ref)
  Queue.wakeAt(queue, time)
end

-- Removes the message from the queue. Its large body, if any, is deleted unless `bodyTaken`.
function Messages.remove(queue, message, bodyTaken)
  local key, holder = Lanes.key(queue, message.lane), message.holder
  leave(queue, message)
  if holder ~= "fresh" then
    redis.call("XACK", key, GROUP, message.id)
  end
  redis.call("XDEL", key, message.id)
  if holder == "blocked" then
    Ordering.leaveLine(queue, message.ref)
  elseif holder ~= "fresh" and queue.state.locked > 0 then
    Ordering.release(queue, { message.ref })
  end
  if not bodyTaken and Envelope.isExternal(message.envelope) then
    redis.call("UNLINK", Bodies.detach(queue, message.ref))
  end
end

return Messages
