-- The two steps around every operation on a queue: catch up with the clock before it, and let messages move after it.
local Context = require("base/context")
local Dispatch = require("queue/dispatch")
local Failover = require("features/failover")
local Limits = require("features/limits")
local Queue = require("queue/queue")
local SingleActive = require("features/single-active")
local Timers = require("queue/timers")

local Flow = {}

local function runDueTimers(queue)
  local dueAt = queue.state.dueAt
  if dueAt and dueAt <= Context.now then
    queue.changed = true
    Timers.run(queue)
    return true
  end
end

-- Whether deliveries must wait for work that did not fit the budget.
function Flow.isHeldUp(queue)
  return queue.holdsExpired or queue.state.leaving ~= nil
end

-- Delivers what can be delivered, then applies the length limit. Returns true if there is more to deliver;
-- a caller that will come back for it says so with `callerReturns`, and otherwise upkeep does.
function Flow.advance(queue, callerReturns)
  if queue.deleted or Flow.isHeldUp(queue) then
    return not queue.deleted
  elseif queue.state.successor then
    SingleActive.handOverIfIdle(queue)
  end
  local more = Dispatch.run(queue)
  -- What has a TTL of 0 and found no consumer is over already, and must not count towards the limit.
  if not more and runDueTimers(queue) and not queue.deleted then
    more = Flow.isHeldUp(queue) or Dispatch.run(queue)
  end
  if more and not callerReturns then
    Queue.wakeAt(queue, Context.now)
  elseif not more and not queue.deleted and Limits.apply(queue.settings) then
    Limits.dropHead(queue)
  end
  return more
end

function Flow.catchUp(queue)
  if Context.promotion ~= "" then
    Failover.notice(queue)
  end
  if runDueTimers(queue) then
    Flow.advance(queue)
  end
end

return Flow
