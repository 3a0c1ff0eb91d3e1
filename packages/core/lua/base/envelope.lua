-- Reads the stored form of a message, which src/message/envelope.ts writes.
local Envelope = { EXTERNAL = 1, TTL = 2, DELAY = 4, DIED = 8 }

local FIXED_BYTES = 7
local band, unpackBytes, byte = bit.band, struct.unpack, string.byte

-- Returns flags, priority and body size.
function Envelope.header(envelope)
  return unpackBytes(">xBBI4", envelope)
end

function Envelope.isExternal(envelope)
  return band(byte(envelope, 2), Envelope.EXTERNAL) ~= 0
end

function Envelope.hasDied(envelope)
  return band(byte(envelope, 2), Envelope.DIED) ~= 0
end

function Envelope.ttl(envelope)
  if band(byte(envelope, 2), Envelope.TTL) ~= 0 then
    return (unpackBytes(">d", envelope, FIXED_BYTES + 1))
  end
end

local function skip(flags, flag, position)
  return band(flags, flag) ~= 0 and position + 8 or position
end

function Envelope.delay(envelope)
  return (unpackBytes(">d", envelope, skip(byte(envelope, 2), Envelope.TTL, FIXED_BYTES + 1)))
end

-- The position of the AMQP property flags.
function Envelope.propertiesAt(envelope)
  local flags, exchangeAt = byte(envelope, 2), FIXED_BYTES + 1
  if flags ~= 0 then
    exchangeAt = skip(flags, Envelope.DELAY, skip(flags, Envelope.TTL, exchangeAt))
  end
  local routingKeyAt = exchangeAt + 1 + byte(envelope, exchangeAt)
  return routingKeyAt + 1 + byte(envelope, routingKeyAt) + 4
end

return Envelope
