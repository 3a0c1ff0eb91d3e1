-- A delivery costs Redis more than the publish that causes it. So while many small publishes come and all consumers are
-- quick, messages gather for a round trip: the consumer that got the last batch is asked to call back at once, and that
-- call delivers them together. Should it not call, the others do when they run dry and stop reading ahead.
local Batches = require("queue/batches")
local Context = require("base/context")
local Flow = require("queue/flow")
local ReadAhead = require("features/read-ahead")
local Store = require("store/store")

local Gathering = {}

local LONGEST_MS = 5
local SHORTEST_TTL_MS = 1000
local MOST_GATHERED = 100
local BUSY_CALLS_PER_MS = 3

-- By queue, the calls that have delivered in this millisecond. Only a guide, so it need not be stored.
local calls, countedAt = {}, 0

local function countCall(queue)
  if countedAt ~= Context.now then
    calls, countedAt = {}, Context.now
  end
  calls[queue.id] = (calls[queue.id] or 0) + 1
  return calls[queue.id]
end

local function isSuited(queue)
  local state = queue.state
  return state.quick == state.consumers
    and (queue.settings.messageTtlMs or math.huge) > SHORTEST_TTL_MS
    and Store.available(queue) <= MOST_GATHERED
    and ReadAhead.isAllowed(queue)
end

-- As `Flow.advance`, unless messages are gathering. `caller` is the subscription that calls, if any.
function Gathering.advance(queue, caller)
  local state = queue.state
  local wasGathering, before = state.gatherer, state.delivered
  if not isSuited(queue) then
    state.gatherer, state.gatheringSince = nil, nil
    return Flow.advance(queue, caller ~= nil)
  elseif
    wasGathering
    and math.abs(Context.now - state.gatheringSince) <= LONGEST_MS
    and not (caller and caller.id == wasGathering)
  then
    return false
  end
  state.gatherer, state.gatheringSince = nil, nil
  local more = Flow.advance(queue, caller ~= nil)
  local count = state.delivered - before
  if count > 0 and ((wasGathering and count > 1) or countCall(queue) >= BUSY_CALLS_PER_MS) then
    local subscription, batch = next(queue.batches)
    Batches.notes(batch).callBack = true
    state.gatherer, state.gatheringSince = subscription.id, Context.now
  end
  return more
end

return Gathering
