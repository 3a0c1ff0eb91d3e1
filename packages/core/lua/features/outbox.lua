-- Messages on their way to another queue, which may be in another partition. They go into an outbox in the same write
-- that removes them from their queue, and stay until the target has stored them.
--
-- Most share the partition's outbox. Those that may have to wait for their target have one for their queue, so that
-- they hold up no others; the set `outboxes` names such that have entries.
-- `facts` tells the forwarder where messages go; see src/upkeep/addressing.ts.
local Context = require("base/context")
local Envelope = require("base/envelope")
local Keys = require("base/keys")
local Messages = require("queue/messages")
local Pressure = require("features/pressure")
local Queue = require("queue/queue")
local Store = require("store/store")
local command = require("base/command")

local Outbox = {}

local function movesOf(queue)
  return queue.id .. ":moved"
end

function Outbox.bodyKey(name, entryId)
  return Keys.outboxNamed(name) .. ":" .. entryId
end

-- Returns a function that adds an envelope, with the key of its large body if it has one.
function Outbox.writer(queue, facts)
  local name = facts.reason == "moved" and movesOf(queue) or facts.waits and queue.id or ""
  facts.source = Queue.identity(queue)
  Queue.alertKeeper(Context.now)
  if name ~= "" then
    command("SADD", Keys.outboxes, name)
  end
  local key, encoded = Keys.outboxNamed(name), cjson.encode(facts)
  return function(envelope, bodyKey)
    local id = command("XADD", key, "*", "facts", encoded, "envelope", envelope)
    if bodyKey then
      command("RENAME", bodyKey, Outbox.bodyKey(name, id))
      command("PERSIST", Outbox.bodyKey(name, id))
    end
  end
end

function Outbox.transfer(queue, messages, facts)
  local write = Outbox.writer(queue, facts)
  for _, message in ipairs(messages) do
    write(message.envelope, Envelope.isExternal(message.envelope) and Store.bodyKey(queue, message.ref))
  end
  Messages.remove(queue, messages)
  Pressure.noteSetAside(queue, #messages)
end

-- Adds the queue's dead-letter route to `facts`, and says whether the `count` messages have anywhere to go.
function Outbox.addressDeadLetters(queue, count, facts)
  local settings = queue.settings
  facts.exchange, facts.routingKey = settings.deadLetterExchange, settings.deadLetterRoutingKey
  facts.waits = settings.deadLettersWait
  if facts.exchange or facts.keep then
    queue.state.deadLettered = queue.state.deadLettered + count
    return true
  end
end

-- `facts.reason` says why they died. With `facts.keep` they are kept even where no dead-letter route takes them.
function Outbox.deadLetter(queue, messages, facts)
  if #messages == 0 then
    return
  elseif Outbox.addressDeadLetters(queue, #messages, facts) then
    Outbox.transfer(queue, messages, facts)
  else
    Messages.remove(queue, messages)
  end
end

-- Whether dead-lettering that can wait must, for want of memory.
function Outbox.mustWait(queue)
  return queue.state.debt and queue.settings.deadLetterExchange and Pressure.mustRest(queue)
end

-- The queue's dead letters that wait for a target to take them.
function Outbox.countWaiting(queue)
  return queue.settings.deadLettersWait and command("XLEN", Keys.outboxNamed(queue.id)) or 0
end

-- Messages that were moved out of the queue, and wait for room in their target.
function Outbox.countMoving(queue)
  return queue.state.hasMoved and command("XLEN", Keys.outboxNamed(movesOf(queue))) or 0
end

-- An outbox outlives its entries, so that its ids keep rising, but not its queue as well.
function Outbox.retireIfEmpty(name)
  local key = Keys.outboxNamed(name)
  if name ~= "" and command("XLEN", key) == 0 then
    if command("EXISTS", Keys.queue(string.match(name, "^[^:]*"))) == 0 then
      command("UNLINK", key)
    end
    command("SREM", Keys.outboxes, name)
  end
end

function Outbox.retireAll(queue)
  Outbox.retireIfEmpty(queue.id)
  Outbox.retireIfEmpty(movesOf(queue))
end

return Outbox
