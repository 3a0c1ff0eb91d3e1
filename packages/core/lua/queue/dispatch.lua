-- Shares a queue's available messages among the consumers with free credit, in turn.
local Budget = require("base/budget")
local Deliver = require("queue/deliver")
local Queue = require("queue/queue")
local Runs = require("features/runs")
local Store = require("store/store")
local Throttle = require("features/throttle")
local Turns = require("queue/turns")

local Dispatch = {}

local MOST_TAKERS = 128
-- Up to this many messages are dealt one by one. More go out in equal shares, since each read has a price.
local MOST_DEALT_SINGLY = 100
local MOST_READ_BYTES = 2097152

local function hasBudget()
  return Budget.deliveries > 0 and Budget.deliveryBytes > 0
end

-- Sizes are not known before a read, so the backlog's average stands in for them. Its largest envelope bounds
-- what a wrong guess can cost; an average above that is one of large bodies.
local function fitting(queue, subscription)
  local average = queue.state.readyBytes / Queue.ready(queue)
  local bytes = average > queue.state.largest and average * Deliver.EXTERNAL_WEIGHT or average
  local likely = math.min(subscription.room, Budget.deliveryBytes) / (bytes + Deliver.OVERHEAD_BYTES)
  return math.ceil(math.min(likely, MOST_READ_BYTES / queue.state.largest))
end

local function serve(queue, subscription, most)
  local delivered = Deliver.some(queue, subscription, math.min(most, Budget.deliveries, fitting(queue, subscription)))
  Throttle.spend(queue, delivered)
  return delivered
end

-- Says whether it was a run's turn.
local function dealRun(queue, quota)
  if quota > MOST_DEALT_SINGLY or not hasBudget() then
    return false
  end
  local taker, left = Runs.current(queue)
  if taker then
    Runs.spend(queue, serve(queue, taker, math.min(left, quota, Turns.credit(queue, taker))))
  end
  return taker ~= nil
end

-- Deals to `takers` for one round, or for as many as it takes if they are all there are.
local function deal(queue, takers, quota, oneRound)
  local share = (#takers > 1 and quota <= MOST_DEALT_SINGLY) and 1 or math.ceil(quota / #takers)
  local index, lastServed, idle = 0, 0, 0
  while quota > 0 and idle < #takers and hasBudget() and Store.available(queue) > 0 do
    if oneRound and index == #takers then
      break
    end
    index = index % #takers + 1
    local subscription = takers[index]
    local credit = Turns.credit(queue, subscription)
    if credit > 0 then
      local delivered = serve(queue, subscription, math.min(share, quota, credit))
      quota, idle = quota - delivered, 0
      if delivered > 0 then
        lastServed = index
      else
        -- Nothing came of the read, so the turn is not used up.
        index = index - 1
      end
    else
      idle = idle + 1
    end
  end
  for position = 1, lastServed do
    Turns.sendToBack(queue, takers[position])
  end
end

-- Returns true if the call's budget ran out while there may be more to deliver.
function Dispatch.run(queue)
  while queue.state.consumers > 0 do
    local quota = Throttle.cap(queue, Store.available(queue))
    if quota <= 0 then
      return false
    end
    if not (queue.state.quick and dealRun(queue, quota)) then
      local takers, anyInLine = Turns.next(queue, math.min(quota, MOST_TAKERS))
      if not anyInLine then
        return false
      elseif not hasBudget() then
        return true
      end
      Budget.deliveries = Budget.deliveries - 1
      if #takers > 0 then
        deal(queue, takers, quota, #takers < queue.state.consumers)
      end
    end
  end
  return false
end

-- Delivers one message on request. Returns "delivered", "empty", or "again" if the budget ran out.
function Dispatch.one(queue, subscription)
  while Throttle.cap(queue, Store.available(queue)) > 0 do
    if not hasBudget() then
      return "again"
    elseif Deliver.some(queue, subscription, 1) > 0 then
      Throttle.spend(queue, 1)
      return "delivered"
    end
  end
  return "empty"
end

return Dispatch
