-- The two steps around every operation on a queue: catch up with the clock before it, and let messages move after it.
local Browse = require("browse")
local Budget = require("budget")
local Dispatch = require("dispatch")
local Outbox = require("outbox")
local Queue = require("queue")
local Timers = require("timers")
local now = require("clock")

local Flow = {}

local promotion = ARGV[5]

-- A promoted replica may not have heard of the last deliveries, so its whole backlog counts as redelivered.
local function noticePromotion(queue)
  local state = queue.state
  if promotion ~= "" and promotion ~= state.promotion then
    queue.changed = true
    state.promotion = promotion
    state.doubtfulUntil = state.clock
    state.clock = state.clock + 1
  end
end

local function runDueTimers(queue)
  local isDue = queue.state.dueAt and queue.state.dueAt <= now
  if isDue then
    queue.changed = true
    Timers.run(queue)
  end
  return isDue
end

-- How far the ready messages, with `count` more of `bytes` in all, are over the queue's limits: at least 1 if at all.
function Flow.excess(queue, count, bytes)
  local settings = queue.settings
  local excess = settings.maxLength and Queue.ready(queue) + count - settings.maxLength or 0
  if excess <= 0 and settings.maxLengthBytes and queue.state.readyBytes + bytes > settings.maxLengthBytes then
    return 1
  end
  return excess
end

local function dropHead(queue)
  local excess = Flow.excess(queue, 0, 0)
  while excess > 0 do
    local messages = Browse.head(queue, Budget.page(excess))
    if #messages == 0 then
      return Queue.wakeAt(queue, now)
    end
    Outbox.deadLetter(queue, messages, { reason = "maxlen" })
    excess = Flow.excess(queue, 0, 0)
  end
end

function Flow.isHeldUp(queue)
  return queue.holdsExpired or queue.state.leaving ~= nil
end

-- Delivers what can be delivered, then applies the length limit. Returns true if there is more to deliver;
-- a caller that will come back for it says so with `callerReturns`, and otherwise upkeep does.
function Flow.advance(queue, callerReturns)
  if queue.deleted or Flow.isHeldUp(queue) then
    return not queue.deleted
  end
  local more = Dispatch.run(queue)
  -- What has a TTL of 0 and found no consumer is over already, and must not count towards the limit.
  if not more and runDueTimers(queue) and not queue.deleted then
    more = Flow.isHeldUp(queue) or Dispatch.run(queue)
  end
  if more and not callerReturns then
    Queue.wakeAt(queue, now)
  elseif not more and not queue.deleted and (queue.settings.overflow or "drop-head") == "drop-head" then
    dropHead(queue)
  end
  return more
end

-- The queue, up to date, or nil if it does not exist. Looking costs no write.
function Flow.look(id)
  local queue = Queue.load(id)
  if queue and not queue.opened then
    queue.opened = true
    noticePromotion(queue)
    if runDueTimers(queue) then
      Flow.advance(queue)
    end
  end
  return queue and not queue.deleted and queue or nil
end

-- As `look`, for a caller that will change the queue.
function Flow.open(id)
  local queue = Flow.look(id)
  if queue then
    queue.changed = true
  end
  return queue
end

return Flow
