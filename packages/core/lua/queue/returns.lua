-- Decides what becomes of a delivery that was not acknowledged: back in its place, a retry later, or a dead letter.
--
-- Judging a message gives it a `death`, which is its facts for the outbox, or a `dueAt`, or neither if it goes back.
-- `Returns.carryOut` then moves a whole list.
local Context = require("base/context")
local Expiry = require("features/expiry")
local Marks = require("base/marks")
local Messages = require("queue/messages")
local Outbox = require("features/outbox")
local Store = require("store/store")

local Returns = {}

-- Messages that share a death go to the outbox together, which fills in their queue each time.
local expired, rejected, overLimit = { reason = "expired" }, { reason = "rejected" }, { reason = "delivery_limit" }

local function mark(message, attempts, extra)
  message.marks = attempts * Marks.ATTEMPT + Marks.REDELIVERED + (extra or 0)
end

-- Doubles with each attempt, and is drawn from the upper half of that so that failures in step drift apart.
local function backoff(retry, attempts)
  local ceiling = math.min(retry.initialDelayMs * 2 ^ (attempts - 1), retry.maxDelayMs)
  return math.ceil(ceiling * (1 + math.random()) / 2)
end

-- The message dies if that was its last attempt. Returns the attempts made if it lives on.
local function spendAttempt(queue, message, retry, reason, extraMark)
  local attempts, limit = Marks.attempts(message.marks) + 1, queue.settings.deliveryLimit
  if (retry and attempts >= retry.maxAttempts) or (limit and attempts > limit) then
    message.death = retry and { reason = "delivery_limit", keep = true, attempts = attempts, error = reason }
      or overLimit
    return nil
  end
  mark(message, attempts, extraMark)
  return attempts
end

local function retryLater(queue, message, retry, reason)
  local attempts = spendAttempt(queue, message, retry, reason)
  if attempts and retry and retry.initialDelayMs > 0 then
    message.dueAt = Context.now + backoff(retry, attempts)
  end
end

-- A queue's policy comes before a consumer's default, and after one that the consumer chose.
local function retryOf(queue, subscription)
  local own = subscription.retry
  return own and not own.isDefault and own or queue.settings.retry or own
end

-- Judges by a consumer's `Verdict`, from src/queues/consumer-operations.ts. A release changes nothing.
local function judge(queue, message, settlement, subscription)
  local verdict = settlement.verdict
  if verdict == "requeue" then
    retryLater(queue, message, queue.settings.retry)
  elseif verdict == "fail" then
    retryLater(queue, message, retryOf(queue, subscription), settlement.error)
  elseif verdict == "reject" then
    message.death = rejected
  elseif verdict == "bury" then
    message.death =
      { reason = "rejected", keep = true, error = settlement.error, attempts = Marks.attempts(message.marks) + 1 }
  elseif verdict == "postpone" then
    mark(message, Marks.attempts(message.marks))
    message.dueAt, queue.state.postpones = Context.now + settlement.delayMs, true
  elseif verdict == "restore" then
    message.marks = Marks.redelivered(message.marks)
  end
end

-- Judges a message whose subscription has ended.
function Returns.reclaim(queue, message, subscription)
  if subscription.readAhead then
    -- It may not have started. Being abandoned, it is next run without read-ahead, where a crash does count.
    return mark(message, Marks.attempts(message.marks), Marks.ABANDONED)
  end
  local retry = retryOf(queue, subscription)
  local abandoned = subscription.ended ~= "closed" and Marks.ABANDONED or 0
  if subscription.retry and subscription.isolated ~= message.ref then
    -- Any of the messages that such a worker held may have killed it. Only one that it ran alone takes the blame, so
    -- the others keep their last attempt.
    local attempts = Marks.attempts(message.marks)
    if attempts + 1 >= retry.maxAttempts and attempts < (queue.settings.deliveryLimit or math.huge) then
      return mark(message, attempts, abandoned)
    end
    retry = nil
  end
  local reason = retry and "its consumer ended without settling it (" .. subscription.ended .. ")"
  spendAttempt(queue, message, retry, reason, abandoned)
end

-- What would go back dies instead if it has expired meanwhile.
function Returns.carryOut(queue, messages)
  local back, waiting, dying, death = {}, {}, {}, nil
  for _, message in ipairs(messages) do
    local deadline = not (message.death or message.dueAt) and Expiry.deadline(queue, message.ref, message.ttl)
    if deadline and deadline <= Context.now then
      message.death = expired
    end
    if message.death and message.death ~= death then
      Outbox.deadLetter(queue, dying, death)
      dying, death = {}, message.death
    end
    local list = message.death and dying or message.dueAt and waiting or back
    list[#list + 1] = message
  end
  Outbox.deadLetter(queue, dying, death)
  Messages.postpone(queue, waiting)
  Messages.restore(queue, back)
end

-- Carries out a subscription's verdicts on those of the messages that it still holds.
function Returns.settle(queue, subscription, settlements)
  local refs, settlementOf, held = {}, {}, {}
  for _, settlement in ipairs(settlements) do
    refs[#refs + 1] = not settlementOf[settlement.ref] and settlement.ref or nil
    settlementOf[settlement.ref] = settlement
  end
  for _, message in ipairs(Store.find(queue, refs)) do
    if message.holder == subscription.id then
      judge(queue, message, settlementOf[message.ref], subscription)
      held[#held + 1] = message
    end
  end
  Returns.carryOut(queue, held)
end

return Returns
