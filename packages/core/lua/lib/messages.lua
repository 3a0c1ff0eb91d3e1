-- Moves and removes single messages, as browse.lua finds them. Publishing, delivery and acks have batch paths.
local Bodies = require("bodies")
local Envelope = require("envelope")
local Keys = require("keys")
local Lanes = require("lanes")
local Ordering = require("ordering")
local Packs = require("packs")
local Queue = require("queue")

local Messages = { REDELIVERED = 1, ABANDONED = 2, ATTEMPT = 4 }

local GROUP = Lanes.GROUP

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
  if Envelope.ttl(message.envelope) then
    Queue.expireAt(queue, message.ref, deadline)
  elseif deadline then
    Queue.wakeAt(queue, deadline)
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
  if message.member then
    return Packs.drop(queue, message.lane, message.id, message.member)
  elseif holder ~= "fresh" then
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
