#!lua flags=allow-oom
-- Looks at queues; src/queues/inspect-operations.ts gives each request and result. Timers that are due run first.
local Call = require("queue/call")
local Check = require("features/check")
local Context = require("base/context")
local Keys = require("base/keys")
local Limits = require("features/limits")
local Operation = require("queue/operation")
local Outbox = require("features/outbox")
local Queue = require("queue/queue")
local Repair = require("features/repair")
local Store = require("store/store")
local command = require("base/command")

local operations = {}

local READ_ONLY = { readOnly = true }
local MOST_PEEKED_BYTES = 1048576

-- What a declare answers. It counts as using the queue.
operations.touch = Operation.define(function(queue)
  if queue.settings.expiresMs then
    queue.state.usedAt, queue.changed = Context.now, true
  end
  return { ready = Queue.ready(queue), consumers = queue.state.consumers }
end, READ_ONLY)

operations.room = Operation.define(function(queue)
  local count, bytes = Limits.room(queue)
  return { count = count, bytes = bytes }
end, READ_ONLY)

-- Has a queue that does not add up repaired, and tells of its last repair.
operations.check = Operation.define(function(queue)
  local mismatch = Check.run(queue)
  if mismatch then
    Repair.schedule(queue, mismatch .. " disagreed with its streams")
  end
  local last = queue.state.lastRepair
  return { mismatch = mismatch, lastRepair = last and { cause = last.cause, ageMs = Context.now - last.time } }
end, READ_ONLY)

-- A line of numbers, since a listing asks for thousands and JSON objects would take most of its time.
operations.statistics = Operation.define(function(queue)
  local state, ready = queue.state, Queue.ready(queue)
  -- Time for which a consumer put a message off on purpose is no sign of trouble.
  local findOldest = state.postpones and Store.oldestActiveTime or Store.oldestTime
  local oldest = ready + state.held + state.waiting > 0 and not state.repair and findOldest(queue)
  return string.format(
    "%d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d %d",
    ready,
    state.readyBytes,
    state.held,
    state.delayed,
    state.waiting,
    state.blocked,
    state.consumers,
    state.published,
    state.delivered,
    state.redelivered,
    state.acked,
    state.deadLettered,
    Outbox.countWaiting(queue) + Outbox.countMoving(queue),
    state.droppedDeadLetters or 0,
    state.deduplicated,
    state.paused and 1 or 0,
    oldest and math.max(0, Context.now - oldest) or -1
  )
end, { readOnly = true, evenIfBroken = true })

operations.consumers = Operation.define(function(queue, request)
  local consumers, index = {}, Keys.part(queue, "subscriptions")
  for _, id in ipairs(command("ZRANGEBYSCORE", index, "-inf", "(+inf", "LIMIT", request.offset, request.count)) do
    local stored = command("HMGET", queue.key, "s:" .. id, "i:" .. id)
    local subscription = queue.subscriptions[id] or cmsgpack.unpack(stored[1])
    consumers[#consumers + 1] = {
      session = subscription.session,
      prefetch = subscription.prefetch,
      unacked = subscription.held,
      priority = subscription.priority,
      exclusive = queue.state.exclusiveConsumer or false,
      active = not queue.settings.singleActiveConsumer or queue.state.active == id,
      info = stored[2],
    }
  end
  return { consumers = consumers[1] and consumers }
end, READ_ONLY)

-- As many of the messages as fit a reply, with their envelopes attached.
local function page(queue, messages)
  local rows, bytes = {}, 0
  for index, message in ipairs(messages) do
    if bytes >= MOST_PEEKED_BYTES then
      break
    end
    local dueAt = message.holder == "waiting" and command("ZSCORE", Keys.part(queue, "retries"), message.ref)
    rows[index] = {
      ref = message.ref,
      holder = message.holder,
      marks = message.marks,
      position = message.position,
      dueAt = dueAt or message.dueAt,
    }
    bytes = bytes + #message.envelope
    Call.attach(message.envelope)
  end
  return { messages = rows[1] and rows, bodyPrefix = Store.bodyKey(queue, "") }
end

-- The messages that no consumer holds, or with `readyUntil` the ready ones that were enqueued by that time.
operations.peek = Operation.define(function(queue, request)
  local holders = { "returned", "blocked", "fresh", not request.readyUntil and "waiting" or nil }
  return page(queue, Store.list(queue, holders, request.count, request.readyUntil, request.after))
end, READ_ONLY)

operations.peekDelayed = Operation.define(function(queue, request)
  return page(queue, Store.delayed.list(queue, request.count, request.after))
end, READ_ONLY)

return Call.defineEach(operations)
