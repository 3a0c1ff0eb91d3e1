-- Moves and removes messages that have been found, keeping the queue's counts and timers. Publishing, delivery and acks
-- need no such lookup.
local Expiry = require("features/expiry")
local Keys = require("base/keys")
local Ordering = require("features/ordering")
local Pressure = require("features/pressure")
local Queue = require("queue/queue")
local Store = require("store/store")
local command = require("base/command")

local Messages = {}

function Messages.isReady(holder)
  return holder == "fresh" or holder == "returned" or holder == "blocked"
end

-- Counts the message in or out of its holder's tallies; `change` is 1 or -1.
function Messages.tally(queue, message, change)
  local state, holder = queue.state, message.holder
  if holder == "blocked" or holder == "waiting" then
    state[holder] = state[holder] + change
  elseif holder ~= "fresh" and holder ~= "returned" then
    state.held = state.held + change
    queue.subscriptions[holder].held = queue.subscriptions[holder].held + change
  end
  if Messages.isReady(holder) then
    state.readyBytes = state.readyBytes + change * message.size
  end
end

local function leave(queue, messages)
  local waiting, ready = {}, {}
  for _, message in ipairs(messages) do
    Messages.tally(queue, message, -1)
    waiting[#waiting + 1] = message.holder == "waiting" and message.ref or nil
    ready[#ready + 1] = Messages.isReady(message.holder) and message or nil
  end
  if #waiting > 0 then
    command("ZREM", Keys.part(queue, "retries"), unpack(waiting))
  end
  Expiry.stopTimers(queue, ready)
end

local function assign(queue, messages, holder)
  leave(queue, messages)
  Store.assign(queue, messages, holder)
  for _, message in ipairs(messages) do
    Messages.tally(queue, message, 1)
  end
end

-- Puts delivered or waiting messages back in their old places.
function Messages.restore(queue, messages)
  assign(queue, messages, "returned")
  for _, message in ipairs(messages) do
    Expiry.startTimer(queue, message.ref, message.ttl)
  end
end

-- Sets delivered messages aside, each until its `dueAt`. They keep their ordering keys' locks.
function Messages.postpone(queue, messages)
  if #messages == 0 then
    return
  end
  local timers = {}
  for index, message in ipairs(messages) do
    timers[2 * index - 1], timers[2 * index] = string.format("%d", message.dueAt), message.ref
    Queue.wakeAt(queue, message.dueAt)
  end
  command("ZADD", Keys.part(queue, "retries"), unpack(timers))
  assign(queue, messages, "waiting")
  Pressure.noteSetAside(queue, #messages)
end

function Messages.remove(queue, messages)
  leave(queue, messages)
  Store.remove(queue, messages)
  if queue.state.locked > 0 then
    Ordering.forget(queue, messages)
  end
end

return Messages
