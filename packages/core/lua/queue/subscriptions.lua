-- A subscription is a consumer of the group. It is added, may stop consuming while it still holds deliveries, and
-- ends by having those returned. `subscriptions` lists them: consumers in order of arrival, then all others.
local Budget = require("base/budget")
local Context = require("base/context")
local Holdings = require("queue/holdings")
local Keys = require("base/keys")
local Lifecycle = require("queue/lifecycle")
local Queue = require("queue/queue")
local ReadAhead = require("features/read-ahead")
local Returns = require("queue/returns")
local SingleActive = require("features/single-active")
local Store = require("store/store")
local Turns = require("queue/turns")
local command = require("base/command")

local Subscriptions = {}

local function index(queue)
  return Keys.part(queue, "subscriptions")
end

function Subscriptions.add(queue, subscription, info)
  local state = queue.state
  state.serial = state.serial + 1
  queue.subscriptions[subscription.id] = subscription
  command("ZADD", index(queue), subscription.consuming and state.serial or "+inf", subscription.id)
  command("HSET", queue.key, "i:" .. subscription.id, info)
  Holdings.add(subscription.session, queue.id, subscription.id)
  if subscription.consuming then
    state.consumers = state.consumers + 1
    ReadAhead.count(queue, subscription, 1)
    SingleActive.choose(queue)
    Turns.update(queue, subscription)
  end
end

-- Stops deliveries. The subscription keeps what it holds, unless it was an auto-delete queue's last consumer.
function Subscriptions.cancel(queue, subscription)
  if not subscription.consuming then
    return
  end
  local state = queue.state
  ReadAhead.count(queue, subscription, -1)
  subscription.consuming = false
  Turns.update(queue, subscription)
  command("ZADD", index(queue), "+inf", subscription.id)
  state.consumers = state.consumers - 1
  state.exclusiveConsumer = nil
  SingleActive.choose(queue)
  if state.consumers == 0 and state.autoDelete then
    Lifecycle.delete(queue)
  elseif state.consumers == 0 and queue.settings.expiresMs then
    state.usedAt = Context.now
    Queue.wakeAt(queue, Context.now + queue.settings.expiresMs)
  end
end

-- Returns what an ended subscription holds, as far as the budget goes, and says whether it is gone.
local function drain(queue, subscription)
  while subscription.held > 0 and Budget.steps > 0 do
    local messages = Store.heldBy(queue, subscription.id, Budget.page(subscription.held))
    assert(messages[1], "a subscription holds fewer messages than it counts")
    for _, message in ipairs(messages) do
      Returns.reclaim(queue, message, subscription)
    end
    Returns.carryOut(queue, messages)
  end
  if subscription.held > 0 then
    return false
  end
  Store.forgetHolder(queue, subscription.id)
  command("HDEL", queue.key, "s:" .. subscription.id, "i:" .. subscription.id)
  command("ZREM", index(queue), subscription.id)
  queue.subscriptions[subscription.id] = nil
  return true
end

-- Carries on returning the deliveries of ended subscriptions. Dispatch waits for that, so that order is kept.
function Subscriptions.drainEnded(queue)
  local state = queue.state
  while state.leaving and drain(queue, Queue.subscription(queue, state.leaving[1])) do
    table.remove(state.leaving, 1)
    state.leaving = state.leaving[1] and state.leaving
  end
  if state.leaving then
    Queue.wakeAt(queue, Context.now)
  end
end

-- `reason` is "closed", "died" or "timeout".
function Subscriptions.finish(queue, subscription, reason)
  if subscription.ended then
    return
  end
  Subscriptions.cancel(queue, subscription)
  if not queue.deleted then
    subscription.ended = reason
    Holdings.remove(subscription.session, queue.id, subscription.id)
    queue.state.leaving = queue.state.leaving or {}
    table.insert(queue.state.leaving, subscription.id)
    Subscriptions.drainEnded(queue)
  end
end

return Subscriptions
