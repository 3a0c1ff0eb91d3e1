#!lua flags=allow-oom
-- Declaring, changing and deleting queues; src/queues/admin-operations.ts gives each request and result.
local Budget = require("base/budget")
local Call = require("queue/call")
local Context = require("base/context")
local Flow = require("queue/flow")
local Keys = require("base/keys")
local Lifecycle = require("queue/lifecycle")
local Messages = require("queue/messages")
local Operation = require("queue/operation")
local Outbox = require("features/outbox")
local Purge = require("queue/purge")
local Queue = require("queue/queue")
local Store = require("store/store")
local Timers = require("queue/timers")
local command = require("base/command")

local operations = {}

local function withQueue(action, mode)
  return Operation.define(function(queue, request)
    local result = action(queue, request) or {}
    result.status = result.status or "ok"
    return result
  end, mode)
end

local armTimers = withQueue(function() end)

function operations.create(request)
  Lifecycle.create(request)
  return armTimers(request)
end

-- Settings carry the catalog version that they were worked out from, so that the latest win in any order.
operations.configure = withQueue(function(queue, request)
  local state = queue.state
  if request.version < state.settingsVersion then
    return
  end
  state.settingsVersion = request.version
  if request.settings ~= command("HGET", queue.key, "settings") then
    command("HSET", queue.key, "settings", request.settings)
    queue.settings = cjson.decode(request.settings)
    state.usedAt = Context.now
    state.timeoutCheckAt = state.held > 0 and Context.now or nil
    Timers.run(queue)
    Flow.advance(queue)
  end
end)

operations.delete = withQueue(function(queue, request)
  local state = queue.state
  local lost = { ready = Queue.ready(queue), unacked = state.held, delayed = state.delayed, retrying = state.waiting }
  lost.deadLetters = Outbox.countWaiting(queue)
  local unheld = lost.ready + lost.delayed + lost.retrying + lost.deadLetters
  if request.ifUnused and state.consumers > 0 then
    return { status = "in_use" }
  elseif request.ifEmpty and unheld + (request.countsUnacked and lost.unacked or 0) > 0 then
    return { status = "not_empty" }
  end
  Lifecycle.delete(queue)
  return { lost = lost }
end, { evenIfBroken = true })

operations.purge = withQueue(function(queue, request)
  local count, horizon = Purge.run(queue, request.horizon)
  Flow.advance(queue)
  return { count = count, horizon = horizon }
end)

operations.pause = withQueue(function(queue, request)
  queue.state.paused = request.paused or nil
  Flow.advance(queue)
end)

operations.skipDelays = withQueue(function(queue)
  Timers.skipDelays(queue)
  Flow.advance(queue)
end)

-- Removes one message that no consumer holds.
operations.remove = withQueue(function(queue, request)
  local wasDelayed = Store.delayed.cancel(queue, request.ref)
  if wasDelayed ~= nil then
    return { status = wasDelayed and "ok" or "already_due" }
  end
  local message = Store.find(queue, { request.ref }, true)[1]
  if not message then
    return { status = "no_message" }
  elseif not Messages.isReady(message.holder) and message.holder ~= "waiting" then
    return { status = "held" }
  end
  Messages.remove(queue, { message })
  Flow.advance(queue)
end)

operations.cancelDelayed = withQueue(function(queue, request)
  local total, cursor = 0, request.cursor
  while cursor and Budget.steps > 0 do
    local count
    count, cursor = Store.delayed.cancelPage(queue, request.messageId, cursor)
    total = total + count
  end
  return { count = total, cursor = cursor }
end)

operations.seal = withQueue(function(queue)
  return { time = Store.seal(queue) }
end)

-- Sends those of `refs` that are still ready to the outbox, addressed by `facts`. `seen` says how many refs the budget
-- allowed.
operations.transfer = withQueue(function(queue, request)
  local count, seen = 0, 0
  queue.state.hasMoved = true
  while seen < #request.refs and Budget.steps > 0 do
    local page, ready = { unpack(request.refs, seen + 1, seen + Budget.page(#request.refs - seen)) }, {}
    for _, message in ipairs(Store.find(queue, page)) do
      ready[#ready + 1] = Messages.isReady(message.holder) and message or nil
    end
    Outbox.transfer(queue, ready, request.facts)
    count, seen = count + #ready, seen + #page
  end
  Flow.advance(queue)
  return { count = count, seen = seen }
end)

operations.countDropped = withQueue(function(queue, request)
  queue.state.droppedDeadLetters = (queue.state.droppedDeadLetters or 0) + request.count
end)

function operations.addChore(request)
  Lifecycle.addChore(request.subject, request.afterMs)
  return { status = "ok" }
end

-- Clears a chore unless it was set again since it was read. A deleted queue's waits until its large bodies are gone.
function operations.finishChore(request)
  local deleted = request.queue and not Queue.load(request.queue)
  if deleted and not Store.sweep({ key = Keys.queue(request.queue) }) then
    return { status = "ok" }
  end
  local dueAt = tonumber(command("ZSCORE", Keys.chores, request.subject))
  if dueAt and (not request.dueAt or dueAt == request.dueAt) then
    command("ZREM", Keys.chores, request.subject)
  end
  return { status = "ok" }
end

return Call.defineEach(operations)
