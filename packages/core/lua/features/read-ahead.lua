-- A quick consumer may hold `readAhead` messages beyond its prefetch. It hands back what it does not start in time.
local Context = require("base/context")
local Limits = require("features/limits")

local ReadAhead = {}

-- With less, a consumer is too slow to be dealt runs; see features/runs.lua.
local LEAST_FOR_RUNS = 20
-- A message with a shorter TTL could expire behind a busy consumer while another is idle.
local SHORTEST_TTL_MS = 1000
local PAUSE_AFTER_SHORT_TTL_MS = 600000

local function add(count, step)
  count = (count or 0) + step
  return count > 0 and count or nil
end

-- Enters a consumer in the queue's counts of ranked and quick ones, with a `step` of 1, or takes it out with -1.
function ReadAhead.count(queue, subscription, step)
  local state = queue.state
  if subscription.consuming and subscription.priority ~= 0 then
    state.ranked = add(state.ranked, step)
  end
  if subscription.consuming and (subscription.readAhead or 0) >= LEAST_FOR_RUNS then
    state.quick = add(state.quick, step)
  end
end

function ReadAhead.noteTtl(queue, ownTtl)
  if ownTtl and ownTtl < SHORTEST_TTL_MS then
    queue.state.noReadAheadUntil = Context.now + PAUSE_AFTER_SHORT_TTL_MS
  end
end

-- Not where holding more than the prefetch would change a rule.
function ReadAhead.isAllowed(queue)
  local settings, state = queue.settings, queue.state
  return not (
    settings.rateLimit
    or settings.maxConcurrency
    or Limits.apply(settings)
    or settings.orderedBy
    or settings.singleActiveConsumer
    or state.paused
    or state.ranked
    or Context.now < (state.noReadAheadUntil or 0)
  )
end

-- Gives the subscription what it asks for, if that is allowed. Returns the terms on which it may ask.
function ReadAhead.grant(queue, subscription, wanted)
  local isAllowed = ReadAhead.isAllowed(queue)
  local granted = wanted and (isAllowed and wanted or 0)
  if granted ~= subscription.readAhead then
    ReadAhead.count(queue, subscription, -1)
    subscription.readAhead = granted
    ReadAhead.count(queue, subscription, 1)
  end
  return isAllowed and { now = Context.now, messageTtlMs = queue.settings.messageTtlMs } or nil
end

return ReadAhead
