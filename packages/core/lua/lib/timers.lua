-- Everything in a queue that happens by the clock. Each step does what is due and asks to be woken for what is next.
local Browse = require("browse")
local Budget = require("budget")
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

local FORGET_IDS_PER_CALL = 2000
local FORGET_IDS_EVERY_MS = 1000

local function firstTime(key)
  return tonumber(redis.call("ZRANGE", key, "0", "0", "WITHSCORES")[2])
end

-- Calls `act` on the due members of one of the queue's timer sets, and says whether it got through them.
local function runDue(queue, part, act)
  local key = Keys.part(queue, part)
  local nextTime = firstTime(key)
  while nextTime and nextTime <= now and Budget.chores > 0 do
    for _, ref in ipairs(redis.call("ZRANGEBYSCORE", key, "-inf", now, "LIMIT", "0", Budget.page())) do
      act(queue, ref)
    end
    nextTime = firstTime(key)
  end
  if nextTime then
    Queue.wakeAt(queue, nextTime)
  end
  return not nextTime or nextTime > now
end

local function expire(queue, ref)
  Outbox.deadLetter(queue, Browse.find(queue, ref), { reason = "expired" })
end

local function endRetryDelay(queue, ref)
  Returns.putBack(queue, Browse.find(queue, ref))
end

local function releaseDelayed(queue)
  local write = Enqueue.writer(queue)
  runDue(queue, "delays", function(_, ref)
    local envelope, body = Enqueue.takeDelayed(queue, ref)
    Budget.spend(envelope)
    write(envelope, body, true)
  end)
end

-- With one TTL for all, the oldest messages are the expired ones.
local function expireByQueueTtl(queue, ttl)
  local newestExpired = string.format("%d", math.max(0, now - ttl))
  repeat
    local messages = Browse.head(queue, Budget.page(), newestExpired)
    for _, message in ipairs(messages) do
      Outbox.deadLetter(queue, message, { reason = "expired" })
    end
  until #messages == 0
  local oldest = Browse.oldestReadyTime(queue)
  if oldest then
    Queue.wakeAt(queue, oldest + ttl)
  end
  return not oldest or oldest + ttl > now
end

local function forgetOldIds(queue)
  local key = Keys.part(queue, "dedup")
  local stale = redis.call("ZCOUNT", key, "-inf", now)
  if stale > 0 then
    redis.call("ZREMRANGEBYRANK", key, 0, math.min(stale, FORGET_IDS_PER_CALL) - 1)
  end
  local nextTime = firstTime(key)
  if nextTime then
    Queue.wakeAt(queue, nextTime <= now and now or nextTime + FORGET_IDS_EVERY_MS)
  end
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
    runDue(queue, "retries", endRetryDelay)
  end
  if state.delayed > 0 then
    releaseDelayed(queue)
  end
  forgetOldIds(queue)
end

return Timers
