-- Rebuilds a queue's counters, timers and indexes from its streams, after an operation has failed halfway or a check
-- has found them wrong. Where a message's fate is in doubt, it is delivered again.
--
-- `state.repair` is { cause, step, cursor, failures } while this is under way. It goes a page at a time, within each
-- call's budget, and the queue's other operations wait for it. Any step can be run again, so a failure starts it over.
local Batches = require("queue/batches")
local Budget = require("base/budget")
local Cache = require("base/cache")
local Context = require("base/context")
local Expiry = require("features/expiry")
local Holdings = require("queue/holdings")
local Keys = require("base/keys")
local Lifecycle = require("queue/lifecycle")
local Marks = require("base/marks")
local Messages = require("queue/messages")
local Ordering = require("features/ordering")
local Queue = require("queue/queue")
local ReadAhead = require("features/read-ahead")
local SingleActive = require("features/single-active")
local Store = require("store/store")
local command = require("base/command")
local scan = require("base/scan")

local Repair = {}

local FAILURES_BEFORE_RESTING = 3
local REST_MS = 1000

function Repair.hasFailed(queue)
  return queue.state.repair.failures >= FAILURES_BEFORE_RESTING
end

function Repair.schedule(queue, cause)
  local state, earlier = queue.state, queue.state.repair
  Cache.clear()
  state.repair =
    { cause = earlier and earlier.cause or tostring(cause), step = 1, failures = earlier and earlier.failures + 1 or 0 }
  state.dueAt = Context.now + (Repair.hasFailed(queue) and REST_MS or 0)
  queue.changed, queue.savedDueAt, queue.isShaken = true, false, true
end

local function loadSubscriptions(queue)
  for _, field in ipairs(command("HKEYS", queue.key)) do
    if string.sub(field, 1, 2) == "s:" then
      Queue.subscription(queue, string.sub(field, 3))
    end
  end
  return queue.subscriptions
end

local function relist(queue, subscription)
  local state, index = queue.state, Keys.part(queue, "subscriptions")
  local score = command("ZSCORE", index, subscription.id)
  subscription.held, subscription.turn = 0, nil
  if subscription.consuming and not subscription.ended then
    state.consumers, state.serial = state.consumers + 1, state.serial + 1
    ReadAhead.count(queue, subscription, 1)
    command("ZADD", index, score and score ~= "inf" and score or state.serial, subscription.id)
  else
    subscription.consuming = false
    command("ZADD", index, "+inf", subscription.id)
  end
  if subscription.ended then
    state.leaving = state.leaving or {}
    table.insert(state.leaving, subscription.id)
  else
    command("HSETNX", queue.key, "i:" .. subscription.id, "{}")
    Holdings.add(subscription.session, queue.id, subscription.id)
  end
end

local function begin(queue)
  local state = queue.state
  Store.recount.begin(queue)
  state.readyBytes, state.held, state.blocked, state.waiting, state.locked, state.consumers = 0, 0, 0, 0, 0, 0
  state.leaving, state.ranked, state.quick = nil, nil, nil
  for _, part in ipairs({ "turns", "expiries", "locks", "keyOf", "blocked" }) do
    command("UNLINK", Keys.part(queue, part))
  end
  local subscriptions, index = loadSubscriptions(queue), Keys.part(queue, "subscriptions")
  for _, id in ipairs(command("ZRANGE", index, "0", "-1")) do
    if not subscriptions[id] then
      command("ZREM", index, id)
    end
  end
  for _, subscription in pairs(subscriptions) do
    relist(queue, subscription)
  end
  state.exclusiveConsumer = state.consumers == 1 and state.exclusiveConsumer or nil
end

local function hasHolder(queue, message)
  local holder = message.holder
  if holder == "waiting" then
    command("ZADD", Keys.part(queue, "retries"), "NX", Context.now, message.ref)
    return true
  end
  return holder and (Messages.isReady(holder) or Queue.subscription(queue, holder))
end

local function countMessage(queue, message)
  if not hasHolder(queue, message) then
    message.marks = Marks.redelivered(message.marks)
    Store.assign(queue, { message }, "returned")
  end
  local holder = message.holder
  queue.state.largest = math.max(queue.state.largest, #message.envelope)
  -- Those that wait for their keys are counted once every lock has its holder again.
  if holder == "blocked" then
    return
  elseif holder ~= "fresh" and queue.settings.orderedBy and #Ordering.admit(queue, { message }) == 0 then
    queue.state.readyBytes = queue.state.readyBytes + message.size
  else
    Messages.tally(queue, message, 1)
  end
  if Messages.isReady(message.holder) then
    Expiry.startTimer(queue, message.ref, message.ttl)
  end
end

local function countMessages(queue, cursor)
  local messages, following = Store.recount.page(queue, cursor)
  for _, message in ipairs(messages) do
    countMessage(queue, message)
  end
  return following
end

local function lineUpBlocked(queue, after)
  local messages = Store.list(queue, { "blocked" }, Budget.page(), nil, after)
  for _, message in ipairs(messages) do
    if not Ordering.isInLine(queue, message.ref) then
      queue.state.readyBytes = queue.state.readyBytes + message.size
      Expiry.startTimer(queue, message.ref, message.ttl)
      Store.assign(queue, queue.settings.orderedBy and Ordering.admit(queue, { message }) or { message }, "returned")
    end
  end
  return messages[1] and messages[#messages].position
end

local function pruneRetries(queue, cursor)
  return scan("ZSCAN", Keys.part(queue, "retries"), cursor, function(ref)
    local message = Store.find(queue, { ref })[1]
    if not message or message.holder ~= "waiting" then
      command("ZREM", Keys.part(queue, "retries"), ref)
    end
  end)
end

-- Has each consumer compare what it holds with the queue, as after a failover, and every timer looked at.
local function finish(queue)
  local state = queue.state
  for _, subscription in pairs(loadSubscriptions(queue)) do
    subscription.link, subscription.room = "", 0
    Batches.notes(Batches.open(queue, subscription)).stale = true
  end
  SingleActive.choose(queue)
  state.timeoutCheckAt, state.timeoutCursor = state.held > 0 and Context.now or nil, nil
  state.remembersIds, state.dueAt, queue.opened = true, Context.now, false
  state.lastRepair = { cause = state.repair.cause, time = Context.now }
  -- So that the keeper hears of it.
  Lifecycle.addChore(Queue.identity(queue), 0)
end

local STEPS = { begin, countMessages, lineUpBlocked, pruneRetries, unpack(Store.recount.lastSteps) }
STEPS[#STEPS + 1] = finish

-- Carries on as far as the budget goes, and says whether the repair is over.
function Repair.advance(queue)
  local state, repair = queue.state, queue.state.repair
  -- What the failed operation left in this call's memory cannot be trusted.
  if queue.isShaken then
    return false
  end
  queue.changed = true
  if state.isDeleted then
    Lifecycle.delete(queue, true)
    return true
  end
  while STEPS[repair.step] and Budget.steps > 0 do
    Budget.steps = Budget.steps - 1
    repair.cursor = STEPS[repair.step](queue, repair.cursor)
    repair.step = repair.step + (repair.cursor and 0 or 1)
  end
  Queue.wakeAt(queue, Context.now)
  state.repair = STEPS[repair.step] and repair or nil
  return not state.repair
end

return Repair
