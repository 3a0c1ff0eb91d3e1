-- Everything in a queue that happens by the clock. Each step does what is due and asks to be woken for what is next.
local Budget = require("base/budget")
local Context = require("base/context")
local Dedup = require("features/dedup")
local Enqueue = require("queue/enqueue")
local Keys = require("base/keys")
local Lifecycle = require("queue/lifecycle")
local Messages = require("queue/messages")
local Outbox = require("features/outbox")
local Queue = require("queue/queue")
local Returns = require("queue/returns")
local Store = require("store/store")
local Subscriptions = require("queue/subscriptions")
local Timeouts = require("features/timeouts")
local command = require("base/command")

local Timers = {}

-- Each may be many messages, and a last page of such must still fit the budget for deliveries.
local DELAYS_PER_PAGE = 12

local function firstTime(key)
  local score = command("ZRANGE", key, "0", "0", "WITHSCORES")[2]
  return score and math.floor(score)
end

-- Calls `act` on pages of the due refs in one of the queue's timer sets, and says whether it got through them.
-- `act` must take each out of the set. It stops early if `mustWait` says so, which has then set a time to go on.
local function runDue(queue, part, act, pageSize, mustWait)
  local key, now = Keys.part(queue, part), Context.now
  local nextTime = firstTime(key)
  while nextTime and nextTime <= now and Budget.steps > 0 do
    if mustWait and mustWait(queue) then
      return false
    end
    act(
      queue,
      command("ZRANGEBYSCORE", key, "-inf", string.format("(%d", now + 1), "LIMIT", "0", Budget.page(pageSize))
    )
    Budget.steps, nextTime = Budget.steps - 1, firstTime(key)
  end
  if nextTime then
    Queue.wakeAt(queue, nextTime)
  end
  return not nextTime or nextTime > now
end

local function findTimed(queue, refs, isWanted)
  local messages = Store.find(queue, refs)
  for index = 1, #refs do
    assert(messages[index] and isWanted(messages[index].holder), "a timer has outlived its message")
  end
  return messages
end

local function expire(queue, refs)
  Outbox.deadLetter(queue, findTimed(queue, refs, Messages.isReady), { reason = "expired" })
end

local function isWaiting(holder)
  return holder == "waiting"
end

local function endRetryDelays(queue, refs)
  Returns.carryOut(queue, findTimed(queue, refs, isWaiting))
end

local function endDelays(queue, refs)
  Store.delayed.take(queue, refs, Enqueue.addDue)
end

-- With one TTL for all, the oldest messages are the expired ones.
local function expireByQueueTtl(queue, ttl)
  local newestExpired = math.max(0, Context.now - ttl)
  repeat
    local messages = Store.head(queue, Budget.page(), newestExpired)
    if #messages > 0 and Outbox.mustWait(queue) then
      return false
    end
    Outbox.deadLetter(queue, messages, { reason = "expired" })
  until #messages == 0
  local oldest = Store.oldestReadyTime(queue)
  if oldest then
    Queue.wakeAt(queue, oldest + ttl)
  end
  return not oldest or oldest > newestExpired
end

-- Expired messages must not be delivered. If some are left, the queue `holdsExpired` until the next call, or its
-- `expiryRests` until there is memory for their dead letters.
local function expireMessages(queue)
  local ttl = queue.settings.messageTtlMs
  local isFinished = runDue(queue, "expiries", expire, nil, Outbox.mustWait)
  isFinished = (not ttl or expireByQueueTtl(queue, ttl)) and isFinished
  queue.state.expiryRests = not isFinished and Outbox.mustWait(queue) or nil
  queue.holdsExpired = not isFinished and not queue.state.expiryRests
  if queue.holdsExpired then
    Queue.wakeAt(queue, Context.now)
  end
end

local function expireQueue(queue)
  local expiresMs = queue.settings.expiresMs
  if not expiresMs or queue.state.consumers > 0 then
    return
  elseif queue.state.usedAt + expiresMs <= Context.now then
    Lifecycle.delete(queue, true)
  else
    Queue.wakeAt(queue, queue.state.usedAt + expiresMs)
  end
end

function Timers.run(queue)
  local state = queue.state
  state.dueAt = nil
  expireQueue(queue)
  if not queue.deleted then
    Timeouts.enforce(queue)
  end
  if queue.deleted then
    return
  end
  Subscriptions.drainEnded(queue)
  expireMessages(queue)
  if state.waiting > 0 then
    runDue(queue, "retries", endRetryDelays)
  end
  if state.delayed > 0 then
    runDue(queue, "delays", endDelays, DELAYS_PER_PAGE)
  end
  if state.remembersIds then
    Dedup.forgetOld(queue)
  end
end

-- For users' tests: makes every retry and delayed message due. None is more than ten years ahead, so halving the times
-- puts them all in the past, and keeps their order.
function Timers.skipDelays(queue)
  for _, part in ipairs({ "retries", "delays" }) do
    local key = Keys.part(queue, part)
    command("ZUNIONSTORE", key, "1", key, "WEIGHTS", "0.5")
  end
  Timers.run(queue)
end

return Timers
