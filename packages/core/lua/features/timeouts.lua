-- Ends subscriptions that have held a delivery for longer than the consumer timeout.
local Batches = require("queue/batches")
local Budget = require("base/budget")
local Context = require("base/context")
local Keys = require("base/keys")
local Queue = require("queue/queue")
local Store = require("store/store")
local Subscriptions = require("queue/subscriptions")
local command = require("base/command")

local Timeouts = {}

local SUBSCRIPTIONS_PER_CHECK = 50
-- A delivery that is stuck soon becomes one of its consumer's oldest, so the rest need no look.
local OLDEST_DELIVERIES = 50
local RECHECK_CROWDED_QUEUE_MS = 10000

-- A subscription that times its own jobs is heard from four times in each timeout, unless its process is blocked.
local LONGEST_SILENCE, SILENCE_GRACE_MS = 1.25, 2000

local function remainingMsOf(queue, subscription, timeoutMs)
  local heldMs = Store.longestHeldMs(queue, subscription.id, OLDEST_DELIVERIES)
  if not subscription.heardAt then
    return timeoutMs - heldMs
  end
  return math.ceil(timeoutMs * LONGEST_SILENCE)
    + SILENCE_GRACE_MS
    - math.min(heldMs, Context.now - subscription.heardAt)
end

local function check(queue)
  local state = queue.state
  local first = state.timeoutCursor or 0
  local ids = command("ZRANGE", Keys.part(queue, "subscriptions"), first, first + SUBSCRIPTIONS_PER_CHECK - 1)
  local nextCheck = first > 0 and Context.now + RECHECK_CROWDED_QUEUE_MS or math.huge
  for _, id in ipairs(ids) do
    local subscription = not queue.deleted and Queue.subscription(queue, id)
    if subscription and subscription.held > 0 and not subscription.ended then
      local timeoutMs = subscription.timeoutMs or queue.settings.consumerTimeoutMs
      local remainingMs = remainingMsOf(queue, subscription, timeoutMs)
      if remainingMs > 0 then
        nextCheck = math.min(nextCheck, Context.now + remainingMs)
      else
        local notes = Batches.notes(Batches.open(queue, subscription))
        Subscriptions.finish(queue, subscription, "timeout")
        notes.ended, notes.timeoutMs = "timeout", timeoutMs
      end
    end
  end
  state.timeoutCursor = #ids == SUBSCRIPTIONS_PER_CHECK and first + #ids or nil
  if state.timeoutCursor then
    nextCheck = Context.now + 1
  end
  state.timeoutCheckAt = state.held > 0 and nextCheck < math.huge and nextCheck or nil
end

function Timeouts.enforce(queue)
  local state = queue.state
  if state.timeoutCheckAt and state.timeoutCheckAt <= Context.now and Budget.steps > 0 then
    check(queue)
  end
  if state.timeoutCheckAt then
    Queue.wakeAt(queue, state.timeoutCheckAt)
  end
end

return Timeouts
