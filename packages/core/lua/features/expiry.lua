-- When ready messages expire. One with a TTL of its own has a timer in the sorted set `expiries`.
local Envelope = require("base/envelope")
local Keys = require("base/keys")
local Queue = require("queue/queue")
local Store = require("store/store")
local command = require("base/command")

local Expiry = {}

local PLACES_PER_MS = 1024

-- By the message's own TTL or the queue's, or nil if there is neither.
function Expiry.deadline(queue, ref, ownTtl)
  local shared = queue.settings.messageTtlMs
  local ttl = ownTtl and shared and math.min(ownTtl, shared) or ownTtl or shared
  return ttl and Store.enqueuedAt(ref) + ttl
end

-- For a message that has become ready.
function Expiry.startTimer(queue, ref, ownTtl)
  local deadline = Expiry.deadline(queue, ref, ownTtl)
  if ownTtl then
    -- Equal scores would sort refs as text.
    local place = math.min(Store.placeOf(ref), PLACES_PER_MS - 1)
    command("ZADD", Keys.part(queue, "expiries"), deadline + place / PLACES_PER_MS, ref)
  end
  if deadline then
    Queue.wakeAt(queue, deadline)
  end
end

-- For messages that are no longer ready.
function Expiry.stopTimers(queue, messages)
  local refs
  for index = 1, #messages do
    local message = messages[index]
    if message.flags ~= 0 and bit.band(message.flags, Envelope.TTL) ~= 0 then
      refs = refs or {}
      refs[#refs + 1] = message.ref
    end
  end
  if refs then
    command("ZREM", Keys.part(queue, "expiries"), unpack(refs))
  end
end

return Expiry
