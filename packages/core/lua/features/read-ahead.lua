-- A quick consumer may hold `readAhead` messages beyond its prefetch. It hands back what it does not start in time.
local Context = require("base/context")
local Limits = require("features/limits")

local ReadAhead = {}

-- Gives the subscription what it asks for, unless that would change a rule. Returns the terms on which it may ask.
function ReadAhead.grant(queue, subscription, wanted)
  local settings, state = queue.settings, queue.state
  local isLimited = settings.rateLimit or settings.maxConcurrency or Limits.apply(settings)
  local isAllowed = not (
    isLimited
    or settings.orderedBy
    or settings.singleActiveConsumer
    or state.paused
    or state.ranked
  )
  subscription.readAhead = wanted and (isAllowed and wanted or 0)
  return isAllowed and { now = Context.now, messageTtlMs = settings.messageTtlMs } or nil
end

return ReadAhead
