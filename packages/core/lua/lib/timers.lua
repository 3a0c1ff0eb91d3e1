-- Everything in a queue that happens by the clock. Each step does what is due and asks to be woken for what is next.
local Browse = require("browse")
local Budget = require("budget")
local Dedup = require("dedup")
local Delays = require("delays")
local Enqueue = require("enqueue")
local Keys = require("keys")
local Lifecycle = require("lifecycle")
local Outbox = require("outbox")
local Queue = require("queue")
local Returns = require("returns")
local Subscriptions = require("subscriptions")
local Timeouts = require("timeouts")
local now = require("clock")

local Timers = {}

-- Each may be a pack, and a last page of full ones must still fit the budget for deliveries.
local DELAYS_PER_PAGE = 12

local function firstTime(key)
  local score = redis.call("ZRANGE", key, "0", "0", "WITHSCORES")[2]
  return score and math.floor(score)
end

-- Calls `act` on pages of the due refs in one of the queue's timer sets, and says whether it got through them.
local function runDue(queue, part, act, pageSize)
  local key = Keys.part(queue, part)
  local nextTime = firstTime(key)
  while nextTime and nextTime <= now and Budget.chores > 0 do
    local last = string.format("(%d", now + 1)
    act(queue, redis.call("ZRANGEBYSCORE", key, "-inf", last, "LIMIT", "0", Budget.page(pageSize)))
    nextTime = firstTime(key)
  end
  if nextTime then
    Queue.wakeAt(queue, nextTime)
  end
  return not nextTime or nextTime > now
end

local function expire(queue, refs)
  Outbox.deadLetter(queue, Browse.find(queue, refs), { reason = "expired" })
end

local function endRetryDelays(queue, refs)
  Returns.carryOut(queue, Browse.find(queue, refs, "waiting"))
end

local function endDelays(queue, refs)
  local write = Enqueue.writer(queue)
  Delays.take(queue, refs, function(envelope, body)
    write(envelope, body, true)
  end)
end

-- With one TTL for all, the oldest messages are the expired ones.
local function expireByQueueTtl(queue, ttl)
  local newestExpired = string.format("%d", math.max(0, now - ttl))
  repeat
    local messages = Browse.head(queue, Budget.page(), newestExpired)
    Outbox.deadLetter(queue, messages, { reason = "expired" })
  until #messages == 0
  local oldest = Browse.oldestReadyTime(queue)
  if oldest then
    Queue.wakeAt(queue, oldest + ttl)
  end
  return not oldest or oldest + ttl > now
end

local function expireQueue(queue)
  local expiresMs = queue.settings.expiresMs
  if not expiresMs or queue.state.consumers > 0 then
    return
  elseif queue.state.usedAt + expiresMs <= now then
    Lifecycle.delete(queue, true)
  else
    Queue.wakeAt(queue, queue.state.usedAt + expiresMs)
  end
end

-- Sets `queue.holdsExpired` if the budget ran out with expired messages left, which must not be delivered.
function Timers.run(queue)
  local state, ttl = queue.state, queue.settings.messageTtlMs
  state.dueAt = nil
  expireQueue(queue)
  if not queue.deleted then
    Timeouts.enforce(queue)
  end
  if queue.deleted then
    return
  end
  Subscriptions.drainEnded(queue)
  local finished = runDue(queue, "expiries", expire)
  queue.holdsExpired = (ttl and not expireByQueueTtl(queue, ttl)) or not finished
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

return Timers
