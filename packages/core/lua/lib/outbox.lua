-- Messages on their way to another queue, which may be in another partition. They stay here, in the same write that
-- removed them from their queue, until the target has stored them.
--
-- `facts` tells the forwarder where messages go; see src/upkeep/addressing.ts.
local Bodies = require("bodies")
local Envelope = require("envelope")
local Keys = require("keys")
local Messages = require("messages")
local Queue = require("queue")
local now = require("clock")

local Outbox = {}

-- Returns a function that adds an envelope, with the key of its large body if it has one.
function Outbox.writer(queue, facts)
  facts.source = Queue.identity(queue)
  Queue.alertKeeper(now)
  local encoded = cjson.encode(facts)
  return function(envelope, bodyKey)
    local id = redis.call("XADD", Keys.outbox, "*", "facts", encoded, "envelope", envelope)
    if bodyKey then
      redis.call("RENAME", bodyKey, Keys.outboxBody(id))
      redis.call("PERSIST", Keys.outboxBody(id))
    end
  end
end

function Outbox.transfer(queue, messages, facts)
  local write = Outbox.writer(queue, facts)
  for _, message in ipairs(messages) do
    write(message.envelope, Envelope.isExternal(message.envelope) and Bodies.detach(queue, message.ref))
  end
  Messages.remove(queue, messages, true)
end

-- Adds the queue's dead-letter route to `facts`, and says whether the `count` messages have anywhere to go.
function Outbox.addressDeadLetters(queue, count, facts)
  facts.exchange = queue.settings.deadLetterExchange
  facts.routingKey = queue.settings.deadLetterRoutingKey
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

return Outbox
