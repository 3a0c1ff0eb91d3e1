-- Runs one operation on one queue, with the queue up to date before it and whole after it.
--
-- Redis does not roll back. So an operation that fails has its queue repaired, and the call goes on with the others.
-- Whatever else an operation answers, it may answer with one of these statuses:
--   "no_queue"   the queue does not exist
--   "repairing"  nothing was done; ask again
--   "failed"     any part of it may have been done; `error` says what went wrong
local Budget = require("base/budget")
local Flow = require("queue/flow")
local Queue = require("queue/queue")
local Repair = require("features/repair")

local Operation = {}

local NO_QUEUE, REPAIRING = { status = "no_queue" }, { status = "repairing" }

local function attempt(id, mode, action, request, extra)
  local queue = Queue.load(id)
  if not queue then
    return NO_QUEUE
  elseif queue.state.repair and mode.evenIfBroken and Repair.hasFailed(queue) then
    queue.changed = true
    return action(queue, request, extra)
  elseif queue.state.repair and not Repair.advance(queue) then
    return REPAIRING
  elseif not queue.opened and not queue.deleted then
    queue.opened = true
    Flow.catchUp(queue)
  end
  if queue.deleted then
    return NO_QUEUE
  end
  queue.changed = queue.changed or not mode.readOnly
  return action(queue, request, extra)
end

local CHANGES = {}

-- Returns a function of a request with a `queue`, and of one more value for `action`.
-- A `readOnly` operation costs no write. One that runs `evenIfBroken` does not wait for a repair that keeps failing.
function Operation.define(action, mode)
  mode = mode or CHANGES
  return function(request, extra)
    Budget.renewCommands()
    local isDone, result = pcall(attempt, request.queue, mode, action, request, extra)
    if isDone then
      return result
    end
    Budget.renewCommands()
    if Queue.loaded[request.queue] then
      Repair.schedule(Queue.loaded[request.queue], result)
    end
    return { status = "failed", error = tostring(result) }
  end
end

return Operation
