-- What a queue's pause, concurrency limit and rate limit allow across all of its consumers.
local Queue = require("queue")
local now = require("clock")

local Throttle = {}

-- Deliveries are spread evenly; only this much unused time is saved up, to make up for late timers.
local BURST_MS = 20

local function refill(state, limit)
  local perMs = limit.count / limit.intervalMs
  local capacity = math.max(1, perMs * BURST_MS)
  local earned = state.tokens and state.tokens + math.max(0, now - state.tokensAt) * perMs or capacity
  state.tokens, state.tokensAt = math.min(capacity, earned), now
  return perMs
end

-- How many messages may be delivered now, of those that are available.
function Throttle.allowance(queue)
  local state, settings = queue.state, queue.settings
  if state.paused then
    return 0
  end
  local allowance = Queue.available(queue)
  if settings.maxConcurrency then
    allowance = math.min(allowance, settings.maxConcurrency - state.held)
  end
  if settings.rateLimit and allowance > 0 then
    local perMs = refill(state, settings.rateLimit)
    if state.tokens < 1 and state.consumers > 0 then
      Queue.wakeAt(queue, now + math.ceil((1 - state.tokens) / perMs))
    end
    allowance = math.min(allowance, math.floor(state.tokens))
  end
  return allowance
end

function Throttle.spend(queue, count)
  if queue.settings.rateLimit then
    queue.state.tokens = queue.state.tokens - count
  end
end

return Throttle
