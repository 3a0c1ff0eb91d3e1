#!lua flags=allow-oom
-- What consumers do; src/queues/consumer-operations.ts gives each request and result.
--
-- A subscription owns a delivery until it settles it or ends, and each call runs once, so a settle needs no lookup to
-- be trusted. The exception is a failover, which can undo deliveries. That always changes the caller's connection,
-- so a subscription is tied to one, and on any other it must first `reset` and compare notes through `pending`.
local Bodies = require("bodies")
local Browse = require("browse")
local Call = require("call")
local Dispatch = require("dispatch")
local Flow = require("flow")
local Keys = require("keys")
local Lanes = require("lanes")
local Ordering = require("ordering")
local Packs = require("packs")
local Queue = require("queue")
local Returns = require("returns")
local Subscriptions = require("subscriptions")
local Turns = require("turns")
local now = require("clock")

local operations = {}

local PENDING_PAGE = 1000

function operations.subscribe(request)
  local queue = Flow.open(request.queue)
  if not queue then
    return { status = "no_queue" }
  elseif request.subscription == "" or Call.session == "" then
    -- The caller lost its session while this request was waiting to be sent.
    return { status = "no_subscription" }
  end
  local state = queue.state
  local isShared = state.consumers > 0 or queue.settings.singleActiveConsumer
  if request.consuming and (state.exclusiveConsumer or (request.exclusive and isShared)) then
    return { status = "in_exclusive_use" }
  end
  state.exclusiveConsumer = request.exclusive or state.exclusiveConsumer
  local subscription = {
    id = request.subscription,
    session = Call.session,
    link = Call.link,
    epoch = 0,
    sequence = 0,
    held = 0,
    consuming = request.consuming,
    prefetch = request.prefetch,
    room = request.room,
    priority = request.priority,
    timeoutMs = request.timeoutMs,
    retry = request.retry,
  }
  state.ranked = state.ranked or request.priority ~= 0 or nil
  Subscriptions.add(queue, subscription, request.info)
  return { status = "ok", more = Flow.advance(queue, true), sequence = subscription.sequence }
end

-- Wraps an operation on an existing subscription.
local function withSubscription(operation, onAnyLink)
  return function(request)
    local queue = Flow.open(request.queue)
    local subscription = queue and Turns.subscription(queue, request.subscription)
    if not subscription or subscription.ended then
      return { status = queue and "no_subscription" or "no_queue" }
    elseif subscription.link ~= Call.link and not onAnyLink then
      return { status = "out_of_step" }
    end
    local result = operation(queue, subscription, request) or {}
    result.status = queue.deleted and "no_queue" or result.refused and "out_of_step" or "ok"
    result.sequence = subscription.sequence
    return result
  end
end

local function acknowledge(queue, subscription, request)
  local state, refs = queue.state, request.acks
  if request.packAcks then
    Packs.acknowledge(queue, request.packAcks, refs)
  end
  subscription.held = subscription.held - request.ackCount
  state.held = state.held - request.ackCount
  state.acked = state.acked + request.ackCount
  if #refs == 0 then
    return
  end
  local isPlain = not string.find(table.concat(refs), "@", 1, true)
  for lane, ids in pairs(isPlain and { [Lanes.find(queue, 0)] = refs } or Lanes.group(queue, refs)) do
    Lanes.acknowledge(queue, lane, ids)
  end
  if state.large > 0 then
    Bodies.delete(queue, refs)
  end
  if state.locked > 0 then
    Ordering.release(queue, refs)
  end
end

local function handBack(queue, subscription, settlements)
  local refs, settlementOf, held = {}, {}, {}
  for _, settlement in ipairs(settlements) do
    refs[#refs + 1] = not settlementOf[settlement.ref] and settlement.ref or nil
    settlementOf[settlement.ref] = settlement
  end
  for _, message in ipairs(Browse.find(queue, refs)) do
    if message.holder == subscription.id then
      Returns.judge(queue, message, settlementOf[message.ref], subscription)
      held[#held + 1] = message
    end
  end
  Returns.carryOut(queue, held)
end

-- Nil where holding more than the prefetch would change a rule.
local function readAheadTerms(queue)
  local settings, state = queue.settings, queue.state
  local isLimited = settings.rateLimit or settings.maxConcurrency or settings.maxLength or settings.maxLengthBytes
  if not (isLimited or settings.orderedBy or settings.singleActiveConsumer or state.paused or state.ranked) then
    return { now = now, messageTtlMs = settings.messageTtlMs }
  end
end

operations.settle = withSubscription(function(queue, subscription, request)
  acknowledge(queue, subscription, request)
  if #request.others > 0 then
    handBack(queue, subscription, request.others)
  end
  subscription.prefetch = request.prefetch
  local terms = readAheadTerms(queue)
  subscription.readAhead = request.readAhead and (terms and request.readAhead or 0)
  subscription.room = subscription.room + request.freed
  subscription.isolated = request.isolated
  Turns.update(queue, subscription)
  local acksAwaited = queue.settings.orderedBy ~= nil or queue.settings.maxConcurrency ~= nil
  return { more = Flow.advance(queue, true), acksAwaited = acksAwaited or nil, readAhead = terms }
end)

operations.pull = withSubscription(function(queue, subscription)
  queue.state.usedAt = now
  local outcome = Flow.isHeldUp(queue) and "again" or Dispatch.one(queue, subscription)
  return { outcome = outcome, ready = Queue.ready(queue) }
end)

-- Starts a new epoch with deliveries stopped: frames sent before it no longer count.
operations.reset = withSubscription(function(queue, subscription, request)
  if request.ifInEpoch and request.epoch ~= subscription.epoch then
    return { refused = true }
  end
  subscription.link, subscription.epoch, subscription.sequence = Call.link, request.epoch, 0
  subscription.room = 0
  Turns.update(queue, subscription)
end, true)

-- One page of what the subscription holds. `cursor` is { lane, after }, with lanes named by priority.
operations.pending = withSubscription(function(queue, subscription, request)
  local cursor, refs = request.cursor, {}
  Packs.unpackAll(queue)
  for _, lane in ipairs(queue.state.lanes) do
    if not cursor or lane.priority <= cursor.lane then
      local first = cursor and cursor.lane == lane.priority and "(" .. cursor.after or "-"
      local key = Lanes.key(queue, lane)
      for _, pending in ipairs(redis.call("XPENDING", key, Lanes.GROUP, first, "+", PENDING_PAGE, subscription.id)) do
        refs[#refs + 1] = Lanes.ref(lane, pending[1])
        if #refs == PENDING_PAGE then
          return { refs = refs, cursor = { lane = lane.priority, after = pending[1] } }
        end
      end
    end
  end
  return { refs = refs[1] and refs }
end)

operations.cancel = withSubscription(function(queue, subscription)
  Subscriptions.cancel(queue, subscription)
  if subscription.held == 0 and not queue.deleted then
    Subscriptions.finish(queue, subscription, "closed")
  end
  Flow.advance(queue)
  return { closed = subscription.ended ~= nil }
end, true)

function operations.close(request)
  local queue = Flow.open(request.queue)
  local subscription = queue and Turns.subscription(queue, request.subscription)
  if subscription then
    Subscriptions.finish(queue, subscription, "closed")
    Flow.advance(queue)
  end
  if not queue or queue.deleted then
    return { status = "no_queue" }
  end
  return { status = "ok", more = queue.subscriptions[request.subscription] ~= nil }
end

-- One page of the caller's holdings in this partition.
function operations.holdings(request)
  local page = redis.call("SSCAN", Keys.tenancy(Call.session), request.cursor, "COUNT", PENDING_PAGE)
  return { cursor = page[1], holdings = page[2][1] and page[2] }
end

return Call.runEach(operations)
