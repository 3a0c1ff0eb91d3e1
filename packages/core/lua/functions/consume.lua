#!lua flags=allow-oom
-- What consumers do; src/queues/consumer-operations.ts gives each request and result.
--
-- A subscription owns a delivery until it settles it or ends, and each call runs once, so a settle needs no lookup to
-- be trusted. The exception is a failover, which can undo deliveries. That always changes the caller's connection,
-- so a subscription is tied to one, and on any other it must first `reset` and compare notes through `pending`.
local Call = require("queue/call")
local Context = require("base/context")
local Dispatch = require("queue/dispatch")
local Flow = require("queue/flow")
local Gathering = require("features/gathering")
local Keys = require("base/keys")
local Operation = require("queue/operation")
local Ordering = require("features/ordering")
local Pressure = require("features/pressure")
local Queue = require("queue/queue")
local ReadAhead = require("features/read-ahead")
local Returns = require("queue/returns")
local Store = require("store/store")
local Subscriptions = require("queue/subscriptions")
local Turns = require("queue/turns")
local command = require("base/command")

local operations = {}

local PENDING_PAGE = 1000

operations.subscribe = Operation.define(function(queue, request)
  local state = queue.state
  local isShared = state.consumers > 0 or queue.settings.singleActiveConsumer
  if request.subscription == "" or Context.session == "" then
    -- The caller lost its session while this request was waiting to be sent.
    return { status = "no_subscription" }
  elseif request.consuming and (state.exclusiveConsumer or (request.exclusive and isShared)) then
    return { status = "in_exclusive_use" }
  end
  state.exclusiveConsumer = request.exclusive or state.exclusiveConsumer
  local subscription = {
    id = request.subscription,
    session = Context.session,
    link = Context.link,
    epoch = 0,
    sequence = 0,
    held = 0,
    consuming = request.consuming,
    prefetch = request.prefetch,
    room = request.room,
    priority = request.priority,
    timeoutMs = request.timeoutMs,
    heardAt = request.timesJobs and Context.now,
    retry = request.retry,
  }
  Subscriptions.add(queue, subscription, request.info)
  return { status = "ok", more = Flow.advance(queue, true), sequence = subscription.sequence }
end)

-- Wraps an operation on an existing subscription.
local function withSubscription(action, onAnyLink)
  return Operation.define(function(queue, request)
    local subscription = Queue.subscription(queue, request.subscription)
    if not subscription or subscription.ended then
      return { status = "no_subscription" }
    elseif subscription.link ~= Context.link and not onAnyLink then
      return { status = "out_of_step" }
    end
    local result = action(queue, subscription, request) or {}
    result.status = queue.deleted and "no_queue" or result.status or "ok"
    result.sequence = subscription.sequence
    return result
  end)
end

local function acknowledge(queue, subscription, request)
  local state, count = queue.state, request.ackCount
  local refs = Store.acknowledge(queue, request.acks, request.packAcks)
  subscription.held, state.held, state.acked = subscription.held - count, state.held - count, state.acked + count
  if state.locked > 0 and #refs > 0 then
    Ordering.release(queue, refs)
  end
  if state.debt then
    Pressure.noteAcked(queue, count)
  end
end

operations.settle = withSubscription(function(queue, subscription, request)
  if request.ackCount > 0 then
    acknowledge(queue, subscription, request)
  end
  if #request.others > 0 then
    Returns.settle(queue, subscription, request.others)
  end
  subscription.prefetch = request.prefetch
  local terms = ReadAhead.grant(queue, subscription, request.readAhead)
  subscription.room = subscription.room + request.freed
  subscription.isolated = request.isolated
  subscription.heardAt = subscription.heardAt and Context.now
  Turns.update(queue, subscription)
  local acksAwaited = queue.settings.orderedBy or queue.settings.maxConcurrency or queue.state.successor
  local more
  if queue.state.quick then
    more = Gathering.advance(queue, subscription)
  else
    more = Flow.advance(queue, true)
  end
  return { more = more, acksAwaited = acksAwaited and true, readAhead = terms }
end)

operations.pull = withSubscription(function(queue, subscription)
  queue.state.usedAt = Context.now
  local outcome = Flow.isHeldUp(queue) and "again" or Dispatch.one(queue, subscription)
  return { outcome = outcome, ready = Queue.ready(queue) }
end)

-- Starts a new epoch with deliveries stopped: batches sent before it no longer count.
operations.reset = withSubscription(function(queue, subscription, request)
  if request.ifInEpoch and request.epoch ~= subscription.epoch then
    return { status = "out_of_step" }
  end
  subscription.link, subscription.epoch, subscription.sequence = Context.link, request.epoch, 0
  subscription.room = 0
  Turns.update(queue, subscription)
end, true)

-- One page of what the subscription holds.
operations.pending = withSubscription(function(queue, subscription, request)
  local refs, cursor = Store.refsHeldBy(queue, subscription.id, PENDING_PAGE, request.cursor)
  return { refs = refs[1] and refs, cursor = cursor }
end)

operations.cancel = withSubscription(function(queue, subscription)
  Subscriptions.cancel(queue, subscription)
  if subscription.held == 0 and not queue.deleted then
    Subscriptions.finish(queue, subscription, "closed")
  end
  Flow.advance(queue)
  return { closed = subscription.ended ~= nil }
end, true)

operations.close = Operation.define(function(queue, request)
  local subscription = Queue.subscription(queue, request.subscription)
  if subscription then
    Subscriptions.finish(queue, subscription, "closed")
    Flow.advance(queue)
  end
  return {
    status = queue.deleted and "no_queue" or "ok",
    more = not queue.deleted and queue.subscriptions[request.subscription] ~= nil,
  }
end)

-- One page of the caller's holdings in this partition.
function operations.holdings(request)
  local page = command("SSCAN", Keys.holdings(Context.session), request.cursor, "COUNT", PENDING_PAGE)
  return { cursor = page[1], holdings = page[2][1] and page[2] }
end

return Call.defineEach(operations)
