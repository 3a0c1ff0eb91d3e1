-- Decides what becomes of a delivery that was not acknowledged: back in its place, a retry later, or a dead letter.
local Messages = require("messages")
local Outbox = require("outbox")
local now = require("clock")

local Returns = {}

local function attemptsOf(message)
  return math.floor(message.marks / Messages.ATTEMPT)
end

local function mark(message, attempts, extra)
  message.marks = attempts * Messages.ATTEMPT + Messages.REDELIVERED + (extra or 0)
end

function Returns.putBack(queue, message)
  local deadline = Messages.deadline(queue, message)
  if deadline and deadline <= now then
    Outbox.deadLetter(queue, message, { reason = "expired" })
  else
    Messages.restore(queue, message)
  end
end

-- Doubles with each attempt, and is drawn from the upper half of that so that failures in step drift apart.
local function backoff(retry, attempts)
  local ceiling = math.min(retry.initialDelayMs * 2 ^ (attempts - 1), retry.maxDelayMs)
  return math.ceil(ceiling * (1 + math.random()) / 2)
end

-- Spends an attempt, and dead-letters the message if that was its last. Returns the attempts made if it lives on.
local function spendAttempt(queue, message, retry, reason, extraMark)
  local attempts, limit = attemptsOf(message) + 1, queue.settings.deliveryLimit
  if (retry and attempts >= retry.maxAttempts) or (limit and attempts > limit) then
    local facts = { reason = "delivery_limit" }
    if retry then
      facts.keep, facts.attempts, facts.error = true, attempts, reason
    end
    Outbox.deadLetter(queue, message, facts)
    return nil
  end
  mark(message, attempts, extraMark)
  return attempts
end

local function retryLater(queue, message, retry, reason)
  local attempts = spendAttempt(queue, message, retry, reason)
  if attempts and retry and retry.initialDelayMs > 0 then
    Messages.postpone(queue, message, now + backoff(retry, attempts))
  elseif attempts then
    Returns.putBack(queue, message)
  end
end

-- A queue's policy comes before a consumer's default, and after one that the consumer chose.
local function retryOf(queue, subscription)
  local own = subscription.retry
  return own and not own.isDefault and own or queue.settings.retry or own
end

-- What a consumer can say of a delivery, other than ack. See `Verdict` in src/queues/consumer-operations.ts.
Returns.verdicts = {
  requeue = function(queue, message)
    retryLater(queue, message, queue.settings.retry)
  end,
  fail = function(queue, message, settlement, subscription)
    retryLater(queue, message, retryOf(queue, subscription), settlement.error)
  end,
  reject = function(queue, message)
    Outbox.deadLetter(queue, message, { reason = "rejected" })
  end,
  bury = function(queue, message, settlement)
    local facts = { reason = "rejected", keep = true, error = settlement.error, attempts = attemptsOf(message) + 1 }
    Outbox.deadLetter(queue, message, facts)
  end,
  postpone = function(queue, message, settlement)
    mark(message, attemptsOf(message))
    Messages.postpone(queue, message, now + settlement.delayMs)
  end,
  restore = function(queue, message)
    message.marks = message.marks - message.marks % 2 + Messages.REDELIVERED
    Returns.putBack(queue, message)
  end,
  release = Returns.putBack,
}

-- Returns a message whose subscription has ended.
function Returns.reclaim(queue, message, subscription)
  local retry = retryOf(queue, subscription)
  if subscription.retry and subscription.isolated ~= message.ref then
    -- Any of the messages that such a worker held may have killed it. Only one that it ran alone takes the blame.
    retry = nil
  end
  local abandoned = subscription.ended ~= "closed" and Messages.ABANDONED or 0
  local reason = "its consumer ended without settling it (" .. subscription.ended .. ")"
  if spendAttempt(queue, message, retry, reason, abandoned) then
    Returns.putBack(queue, message)
  end
end

return Returns
