-- Ends subscriptions that have held a delivery for longer than the consumer timeout.
local Budget = require("budget")
local Inbox = require("inbox")
local Keys = require("keys")
local Lanes = require("lanes")
local Packs = require("packs")
local Queue = require("queue")
local Subscriptions = require("subscriptions")
local Turns = require("turns")
local now = require("clock")

local Timeouts = {}

local SUBSCRIPTIONS_PER_CHECK = 50
-- A delivery that is stuck soon becomes one of its consumer's oldest, so the rest need no look.
local OLDEST_DELIVERIES = 50
local RECHECK_CROWDED_QUEUE_MS = 10000

local function longestHeldMs(queue, subscription)
  local longest = 0
  for _, lane in ipairs(queue.state.lanes) do
    local key = Lanes.key(queue, lane)
    for _, pending in ipairs(redis.call("XPENDING", key, Lanes.GROUP, "-", "+", OLDEST_DELIVERIES, subscription.id)) do
      longest = math.max(longest, pending[3])
    end
  end
  return longest
end

local function check(queue)
  local state = queue.state
  local first = state.timeoutCursor or 0
  Packs.unpackAll(queue)
  local ids = redis.call("ZRANGE", Keys.part(queue, "subscriptions"), first, first + SUBSCRIPTIONS_PER_CHECK - 1)
  local nextCheck = first > 0 and now + RECHECK_CROWDED_QUEUE_MS or math.huge
  for _, id in ipairs(ids) do
    local subscription = not queue.deleted and Turns.subscription(queue, id)
    if subscription and subscription.held > 0 and not subscription.ended then
      local timeoutMs = subscription.timeoutMs or queue.settings.consumerTimeoutMs
      local remainingMs = timeoutMs - longestHeldMs(queue, subscription)
      if remainingMs > 0 then
        nextCheck = math.min(nextCheck, now + remainingMs)
      else
        local head = Inbox.frameFor(subscription).head
        Subscriptions.finish(queue, subscription, "timeout")
        head.ended, head.timeoutMs = "timeout", timeoutMs
      end
    end
  end
  state.timeoutCursor = #ids == SUBSCRIPTIONS_PER_CHECK and first + #ids or nil
  if state.timeoutCursor then
    nextCheck = now + 1
  end
  state.timeoutCheckAt = state.held > 0 and nextCheck < math.huge and nextCheck or nil
end

function Timeouts.enforce(queue)
  local state = queue.state
  if state.timeoutCheckAt and state.timeoutCheckAt <= now and Budget.chores > 0 then
    check(queue)
  end
  if state.timeoutCheckAt then
    Queue.wakeAt(queue, state.timeoutCheckAt)
  end
end

return Timeouts
