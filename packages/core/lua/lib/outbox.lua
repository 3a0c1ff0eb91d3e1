-- Messages on their way to another queue, which may be in another partition. They stay here, in the same write that
-- removed them from their queue, until the target has stored them.
local Bodies = require("bodies")
local Envelope = require("envelope")
local Keys = require("keys")
local Messages = require("messages")
local Queue = require("queue")
local now = require("clock")

local Outbox = {}

-- `facts` tells the forwarder where the message goes; see src/upkeep/forwarder.ts. `bodyKey` holds a large body.
function Outbox.add(queue, envelope, bodyKey, facts)
  facts.source = Queue.identity(queue)
  local id = redis.call("XADD", Keys.outbox, "*", "facts", cjson.encode(facts), "envelope", envelope)
  if bodyKey then
    redis.call("RENAME", bodyKey, Keys.outboxBody(id))
    redis.call("PERSIST", Keys.outboxBody(id))
  end
  Queue.alertKeeper(now)
end

function Outbox.transfer(queue, message, facts)
  local bodyKey = Envelope.isExternal(message.envelope) and Bodies.detach(queue, message.ref) or nil
  Outbox.add(queue, message.envelope, bodyKey, facts)
  Messages.remove(queue, message, true)
end

-- Adds the queue's dead-letter route to `facts`, and says whether the message has anywhere to go.
function Outbox.addressDeadLetter(queue, facts)
  facts.exchange = queue.settings.deadLetterExchange
  facts.routingKey = queue.settings.deadLetterRoutingKey
  if facts.exchange or facts.keep then
    queue.state.deadLettered = queue.state.deadLettered + 1
    return true
  end
end

-- `facts.reason` says why the message died. With `facts.keep` it is kept even where no dead-letter route takes it.
function Outbox.deadLetter(queue, message, facts)
  if Outbox.addressDeadLetter(queue, facts) then
    Outbox.transfer(queue, message, facts)
  else
    Messages.remove(queue, message)
  end
end

return Outbox
