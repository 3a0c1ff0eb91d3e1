#!lua flags=allow-oom
-- Looks at queues; src/queues/inspect-operations.ts gives each request and result. Timers that are due run first.
local Browse = require("browse")
local Call = require("call")
local Delays = require("delays")
local Flow = require("flow")
local Keys = require("keys")
local Lanes = require("lanes")
local Queue = require("queue")
local Subscriptions = require("subscriptions")
local now = require("clock")

local operations = {}

local MOST_PEEKED_BYTES = 1048576

local function withQueue(operation)
  return function(request)
    local queue = Flow.look(request.queue)
    return queue and operation(queue, request) or false
  end
end

-- What a declare answers. It counts as using the queue.
operations.touch = withQueue(function(queue)
  if queue.settings.expiresMs then
    queue.state.usedAt, queue.changed = now, true
  end
  return { ready = Queue.ready(queue), consumers = queue.state.consumers }
end)

local function oldestAgeMs(queue)
  local age
  for _, lane in ipairs(queue.state.lanes) do
    local entry = redis.call("XRANGE", Lanes.key(queue, lane), "-", "+", "COUNT", "1")[1]
    age = entry and math.max(age or 0, now - Lanes.timeOf(entry[1])) or age
  end
  return age
end

-- A line of numbers, since a listing asks for thousands and JSON objects would take most of its time.
operations.statistics = withQueue(function(queue)
  local state, ready = queue.state, Queue.ready(queue)
  return string.format(
    "%d %d %d %d %d %d %d %d %d %d %d %d %d %d %d",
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
    state.deduplicated,
    state.paused and 1 or 0,
    ready + state.held + state.waiting > 0 and oldestAgeMs(queue) or -1
  )
end)

operations.consumers = withQueue(function(queue, request)
  local consumers = {}
  for index, id in ipairs(Subscriptions.consumerIds(queue, request.offset, request.count)) do
    local stored = redis.call("HMGET", queue.key, "s:" .. id, "i:" .. id)
    local subscription = cmsgpack.unpack(stored[1])
    consumers[index] = {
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
end)

-- Collects messages for the reply until it is full.
local function newPage(queue, count)
  local page = { messages = {}, bytes = 0 }
  function page.add(facts, envelope)
    if #page.messages < count and page.bytes < MOST_PEEKED_BYTES then
      page.bytes = page.bytes + #envelope
      table.insert(page.messages, facts)
      table.insert(Call.attachments, envelope)
    end
  end
  function page.result()
    return { messages = page.messages[1] and page.messages, bodyPrefix = Keys.body(queue, "") }
  end
  return page
end

-- The places where messages wait, in the order that they are served from. Each has a rank that later calls agree on.
local function places(queue)
  local list = {}
  for _, lane in ipairs(queue.state.lanes) do
    for step, holder in ipairs({ "returned", "blocked", "fresh", "waiting" }) do
      local rank = -math.floor(lane.priority) * 10 + step * 2 - (Lanes.mainOf(queue, lane.priority) and 1 or 0)
      list[#list + 1] = { lane = lane, holder = holder, rank = rank }
    end
  end
  table.sort(list, function(one, other)
    return one.rank < other.rank
  end)
  return list
end

-- The messages that no consumer holds. `after` is the position of the last one seen.
operations.peek = withQueue(function(queue, request)
  local page, after = newPage(queue, request.count), request.after
  for _, place in ipairs(places(queue)) do
    local holder = place.holder
    local room = (not after or place.rank >= after.rank) and request.count - #page.messages or 0
    for _, message in
      ipairs(Browse.list(queue, place.lane, holder, room, nil, after and place.rank == after.rank and after))
    do
      page.add({
        ref = message.ref,
        holder = holder,
        marks = message.marks,
        position = { rank = place.rank, id = message.id, member = message.member },
        dueAt = holder == "waiting" and redis.call("ZSCORE", Keys.part(queue, "retries"), message.ref) or nil,
      }, message.envelope)
    end
  end
  return page.result()
end)

operations.peekDelayed = withQueue(function(queue, request)
  local page = newPage(queue, request.count)
  for _, message in ipairs(Delays.list(queue, request.count, request.after)) do
    page.add({
      ref = message.ref,
      holder = "delayed",
      marks = 0,
      position = message.position,
      dueAt = message.dueAt,
    }, message.envelope)
  end
  return page.result()
end)

return Call.runEach(operations)
