-- A subscription is a consumer of the group. It is added, may stop consuming while it still holds deliveries, and
-- ends by having those returned. `subscriptions` lists them: consumers in order of arrival, then all others.
local Browse = require("browse")
local Budget = require("budget")
local Keys = require("keys")
local Lanes = require("lanes")
local Lifecycle = require("lifecycle")
local Packs = require("packs")
local Queue = require("queue")
local Returns = require("returns")
local Tenancy = require("tenancy")
local Turns = require("turns")
local now = require("clock")

local Subscriptions = {}

local function index(queue)
  return Keys.part(queue, "subscriptions")
end

function Subscriptions.add(queue, subscription, info)
  local state = queue.state
  state.serial = state.serial + 1
  queue.subscriptions[subscription.id] = subscription
  redis.call("ZADD", index(queue), subscription.consuming and state.serial or "+inf", subscription.id)
  redis.call("HSET", queue.key, "i:" .. subscription.id, info)
  Tenancy.add(subscription.session, queue.id, subscription.id)
  if subscription.consuming then
    state.consumers = state.consumers + 1
    state.active = state.active or subscription.id
    Turns.update(queue, subscription)
  end
end

function Subscriptions.consumerIds(queue, offset, count)
  return redis.call("ZRANGEBYSCORE", index(queue), "-inf", "(+inf", "LIMIT", offset, count)
end

-- Stops deliveries. The subscription keeps what it holds, unless it was an auto-delete queue's last consumer.
function Subscriptions.cancel(queue, subscription)
  if not subscription.consuming then
    return
  end
  local state = queue.state
  subscription.consuming = false
  Turns.update(queue, subscription)
  redis.call("ZADD", index(queue), "+inf", subscription.id)
  state.consumers = state.consumers - 1
  state.exclusiveConsumer = nil
  if state.active == subscription.id then
    state.active = Subscriptions.consumerIds(queue, 0, 1)[1]
    if state.active then
      Turns.update(queue, Turns.subscription(queue, state.active))
    end
  end
  if state.consumers == 0 and state.autoDelete then
    Lifecycle.delete(queue)
  elseif state.consumers == 0 and queue.settings.expiresMs then
    state.usedAt = now
    Queue.wakeAt(queue, now + queue.settings.expiresMs)
  end
end

-- Returns what an ended subscription holds, as far as the budget goes, and says whether it is gone.
local function drain(queue, subscription)
  if subscription.held > 0 and Budget.chores > 0 then
    Packs.unpackAll(queue)
  end
  for _, lane in ipairs(queue.state.lanes) do
    repeat
      local source, last = Lanes.nextPending(queue, lane, subscription.id)
      local messages = Browse.list(queue, source, subscription.id, Budget.page(subscription.held), last)
      for _, message in ipairs(messages) do
        Returns.reclaim(queue, message, subscription)
      end
      Returns.carryOut(queue, messages)
    until #messages == 0
  end
  if subscription.held > 0 then
    return false
  end
  for _, lane in ipairs(queue.state.lanes) do
    redis.call("XGROUP", "DELCONSUMER", Lanes.key(queue, lane), Lanes.GROUP, subscription.id)
  end
  redis.call("HDEL", queue.key, "s:" .. subscription.id, "i:" .. subscription.id)
  redis.call("ZREM", index(queue), subscription.id)
  queue.subscriptions[subscription.id] = nil
  return true
end

-- Carries on returning the deliveries of ended subscriptions. Dispatch waits for that, so that order is kept.
function Subscriptions.drainEnded(queue)
  local state = queue.state
  while state.leaving and drain(queue, Turns.subscription(queue, state.leaving[1])) do
    table.remove(state.leaving, 1)
    state.leaving = state.leaving[1] and state.leaving
  end
  if state.leaving then
    Queue.wakeAt(queue, now)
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
    Tenancy.remove(subscription.session, queue.id, subscription.id)
    queue.state.leaving = queue.state.leaving or {}
    table.insert(queue.state.leaving, subscription.id)
    Subscriptions.drainEnded(queue)
  end
end

return Subscriptions
