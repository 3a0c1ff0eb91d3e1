-- What a queue's pause, its concurrency and rate limits, and Redis's memory allow across all of its consumers.
local Context = require("base/context")
local Pressure = require("features/pressure")
local Queue = require("queue/queue")

local Throttle = {}

-- Deliveries are spread evenly; only this much unused time is saved up, to make up for late timers.
local BURST_MS = 20

local function withinRate(queue, limit, allowance)
  local state, now = queue.state, Context.now
  local perMs = limit.count / limit.intervalMs
  local capacity = math.max(1, perMs * BURST_MS)
  local earned = state.tokens and state.tokens + math.max(0, now - state.tokensAt) * perMs or capacity
  state.tokens, state.tokensAt = math.min(capacity, earned), now
  if state.tokens < 1 and state.consumers > 0 then
    Queue.wakeAt(queue, now + math.ceil((1 - state.tokens) / perMs))
  end
  return math.min(allowance, math.floor(state.tokens))
end

-- How many of the `available` messages may be delivered now. `returned` of them have been delivered before.
function Throttle.cap(queue, available, returned)
  local state, settings, allowance = queue.state, queue.settings, available
  if allowance == 0 or state.paused or state.expiryRests then
    return 0
  end
  if state.debt or state.held + allowance > Pressure.FEW_HELD then
    allowance = math.min(allowance, returned + Pressure.allowance(queue))
  end
  if settings.maxConcurrency then
    allowance = math.min(allowance, settings.maxConcurrency - state.held)
  end
  return settings.rateLimit and allowance > 0 and withinRate(queue, settings.rateLimit, allowance) or allowance
end

function Throttle.spend(queue, count)
  if queue.settings.rateLimit then
    queue.state.tokens = queue.state.tokens - count
  end
end

return Throttle
