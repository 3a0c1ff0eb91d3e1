-- Removes the messages of a queue that no consumer holds.
local Browse = require("browse")
local Budget = require("budget")
local Delays = require("delays")
local Lifecycle = require("lifecycle")
local Messages = require("messages")
local Queue = require("queue")

local Purge = {}

local MESSAGE_PARTS = { "expiries", "retries", "delays", "delayed", "locks", "keyOf", "blocked", "packs" }

local function purgeAtOnce(queue)
  local state = queue.state
  local count = Queue.ready(queue) + state.waiting + state.delayed
  Lifecycle.unlink(queue, MESSAGE_PARTS)
  state.readyBytes, state.blocked, state.waiting, state.delayed, state.locked = 0, 0, 0, 0, 0
  return count
end

local function removeAll(queue, messages)
  Messages.remove(queue, messages)
  return #messages
end

local function purgePage(queue, horizon)
  for _, lane in ipairs(queue.state.lanes) do
    if queue.state.waiting > 0 then
      local removed = removeAll(queue, Browse.list(queue, lane, "waiting", Budget.page(), horizon.last))
      if removed > 0 then
        return removed
      end
    end
  end
  return removeAll(queue, Browse.head(queue, Budget.page(), horizon.last))
end

-- Marks the end of today's backlog, so that work which takes several calls leaves later messages alone.
function Purge.horizon(queue)
  local state = queue.state
  local horizon = { last = string.format("%d", state.clock), serial = state.serial, delayedCursor = "0" }
  state.clock = state.clock + 1
  return horizon
end

-- Returns the count removed and, if there may be more, the horizon to pass to the next call.
function Purge.run(queue, horizon)
  if not horizon and queue.state.held == 0 and queue.state.large == 0 then
    return purgeAtOnce(queue)
  end
  horizon = horizon or Purge.horizon(queue)
  local count = 0
  -- These first, or those that fall due meanwhile would land past the horizon.
  while horizon.delayedCursor and Budget.chores > 0 do
    local removed, cursor = Delays.discardPage(queue, horizon.serial, horizon.delayedCursor)
    count, horizon.delayedCursor = count + removed, cursor
  end
  while Budget.chores > 0 do
    local removed = purgePage(queue, horizon)
    if removed == 0 then
      return count
    end
    count = count + removed
  end
  return count, horizon
end

return Purge
