-- Removes the messages of a queue that no consumer holds.
local Budget = require("base/budget")
local Messages = require("queue/messages")
local Queue = require("queue/queue")
local Store = require("store/store")

local Purge = {}

local MESSAGE_PARTS = { "expiries", "retries", "locks", "keyOf", "blocked" }

local function purgeAtOnce(queue)
  local state = queue.state
  local count = Queue.ready(queue) + state.waiting + state.delayed
  Store.clear(queue, MESSAGE_PARTS)
  state.readyBytes, state.blocked, state.waiting, state.locked = 0, 0, 0, 0
  return count
end

local function purgePage(queue, time)
  local messages = queue.state.waiting > 0 and Store.list(queue, { "waiting" }, Budget.page(), time) or {}
  messages = messages[1] and messages or Store.head(queue, Budget.page(), time)
  Messages.remove(queue, messages)
  return #messages
end

-- Returns the count removed and, if there may be more, the horizon to pass to the next call. That marks the end of
-- today's backlog, so that later messages are left alone.
function Purge.run(queue, horizon)
  if not horizon and queue.state.held == 0 and queue.state.large == 0 then
    return purgeAtOnce(queue)
  end
  horizon = horizon or { time = Store.seal(queue), serial = queue.state.serial, delayedCursor = "0" }
  local count = 0
  -- These first, or those that fall due meanwhile would land past the horizon.
  while horizon.delayedCursor and Budget.steps > 0 do
    local removed, cursor = Store.delayed.discardPage(queue, horizon.serial, horizon.delayedCursor)
    count, horizon.delayedCursor = count + removed, cursor
  end
  while Budget.steps > 0 do
    local removed = purgePage(queue, horizon.time)
    if removed == 0 then
      return count
    end
    count = count + removed
  end
  return count, horizon
end

return Purge
