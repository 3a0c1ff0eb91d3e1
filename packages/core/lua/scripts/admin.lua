#!lua flags=allow-oom
-- Declaring, changing and deleting queues; src/queues/admin-operations.ts gives each request and result.
local Bodies = require("bodies")
local Browse = require("browse")
local Budget = require("budget")
local Call = require("call")
local Delays = require("delays")
local Envelope = require("envelope")
local Flow = require("flow")
local Keys = require("keys")
local Lifecycle = require("lifecycle")
local Messages = require("messages")
local Outbox = require("outbox")
local Purge = require("purge")
local Queue = require("queue")
local Timers = require("timers")
local now = require("clock")

local operations = {}

local function withQueue(operation)
  return function(request)
    local queue = Flow.open(request.queue)
    if not queue then
      return { status = "no_queue" }
    end
    local result = operation(queue, request) or {}
    result.status = result.status or "ok"
    return result
  end
end

function operations.create(request)
  Lifecycle.create(request)
  Flow.open(request.queue)
  return { status = "ok" }
end

-- Settings carry the catalog version that they were worked out from, so that the latest win in any order.
operations.configure = withQueue(function(queue, request)
  local state = queue.state
  if request.version <= state.settingsVersion then
    return
  end
  state.settingsVersion = request.version
  if request.settings ~= redis.call("HGET", queue.key, "settings") then
    redis.call("HSET", queue.key, "settings", request.settings)
    queue.settings = cjson.decode(request.settings)
    state.usedAt = now
    state.timeoutCheckAt = state.held > 0 and now or nil
    Timers.run(queue)
    Flow.advance(queue)
  end
end)

operations.delete = withQueue(function(queue, request)
  local ready = Queue.ready(queue)
  if request.ifUnused and queue.state.consumers > 0 then
    return { status = "in_use" }
  elseif request.ifEmpty and ready + queue.state.waiting + queue.state.delayed > 0 then
    return { status = "not_empty" }
  end
  Lifecycle.delete(queue)
  return { count = ready }
end)

operations.purge = withQueue(function(queue, request)
  local count, horizon = Purge.run(queue, request.horizon)
  Flow.advance(queue)
  return { count = count, horizon = horizon }
end)

operations.pause = withQueue(function(queue, request)
  queue.state.paused = request.paused or nil
  Flow.advance(queue)
end)

-- Removes one message that no consumer holds.
operations.remove = withQueue(function(queue, request)
  if Delays.cancel(queue, request.ref) then
    return
  end
  local message = Browse.find(queue, { request.ref })[1]
  if not message then
    return { status = "no_message" }
  elseif not Messages.isReady(message.holder) and message.holder ~= "waiting" then
    return { status = "held" }
  end
  Messages.remove(queue, { message })
  Flow.advance(queue)
end)

-- Sends up to `count` ready messages to the outbox, addressed by `facts`. A replay counts only the dead letters.
operations.transfer = withQueue(function(queue, request)
  local horizon, count = request.horizon or Purge.horizon(queue), 0
  while count < request.count and Budget.chores > 0 do
    local messages = Browse.head(queue, Budget.page(request.count - count), horizon.last)
    if #messages == 0 then
      return { count = count }
    end
    Outbox.transfer(queue, messages, request.facts)
    for _, message in ipairs(messages) do
      if not request.facts.replay or Envelope.hasDied(message.envelope) then
        count = count + 1
      end
    end
  end
  return { count = count, horizon = horizon }
end)

function operations.addChore(request)
  Lifecycle.addChore(request.subject, request.afterMs)
  return { status = "ok" }
end

-- Clears a chore unless it was set again since it was read. A deleted queue's waits until its large bodies are gone.
function operations.finishChore(request)
  local deleted = request.queue and not Queue.load(request.queue)
  if deleted and not Bodies.sweep({ key = Keys.queue(request.queue) }) then
    return { status = "ok" }
  end
  local dueAt = tonumber(redis.call("ZSCORE", Keys.chores, request.subject))
  if dueAt and (not request.dueAt or dueAt == request.dueAt) then
    redis.call("ZREM", Keys.chores, request.subject)
  end
  return { status = "ok" }
end

return Call.runEach(operations)
