-- Carries deliveries to the process that owns a subscription: in the reply if it is the caller, else over pub/sub.
--
-- A batch is what one call delivers to one subscription: a line of JSON followed by envelopes. Each subscription's
-- batches are numbered, because pub/sub and replies can both be lost, and can overtake each other.
local Context = require("base/context")
local Keys = require("base/keys")
local command = require("base/command")

local Batches = {}

-- What Lua joins in one pass, in a buffer on its stack. More would be copied and hashed again and again.
local MOST_JOINED_BYTES = 8000
local concat, encodeJson = table.concat, cjson.encode

local listening

function Batches.beginCall()
  listening = {}
end

function Batches.canReach(session)
  if listening[session] == nil then
    listening[session] = session == Context.session
      or command("PUBSUB", "SHARDNUMSUB", Keys.inboxChannel(session))[2] > 0
  end
  return listening[session]
end

-- A frozen process still looks as if it were listening.
function Batches.writeOff(session)
  listening[session] = false
end

-- The batch that this call is filling for the subscription.
function Batches.open(queue, subscription)
  queue.batches = queue.batches or {}
  local batch = queue.batches[subscription]
  -- One of an earlier epoch would only be ignored.
  if not batch or batch.head.epoch ~= subscription.epoch then
    subscription.sequence = subscription.sequence + 1
    local head = {
      subscription = subscription.id,
      epoch = subscription.epoch,
      sequence = subscription.sequence,
      cost = 0,
      refs = "",
      parts = 1,
    }
    batch = { head = head, count = 0, refs = {}, pieces = {} }
    queue.batches[subscription] = batch
  end
  return batch
end

-- The batch's head, and its pieces joined into parts that are worth sending.
local function partsOf(batch)
  local head, pieces, parts = batch.head, batch.pieces, { "" }
  local first, bytes = 1, 0
  for index = 1, #pieces do
    bytes = bytes + #pieces[index]
    if index == #pieces or bytes + #pieces[index + 1] > MOST_JOINED_BYTES then
      parts[#parts + 1] = first == index and pieces[index] or concat(pieces, "", first, index)
      first, bytes = index + 1, 0
    end
  end
  local only = #parts == 2 and #parts[2] <= MOST_JOINED_BYTES and table.remove(parts) or ""
  head.refs, head.parts = concat(batch.refs, ","), #parts
  parts[1] = encodeJson(head) .. "\n" .. only
  return parts
end

-- Sends the queue's batches. The caller's own are added to `own`.
function Batches.send(queue, own)
  if not queue.batches then
    return
  end
  for subscription, batch in pairs(queue.batches) do
    local parts = partsOf(batch)
    if subscription.session == Context.session then
      own[#own + 1] = parts
    else
      local channel = Keys.inboxChannel(subscription.session)
      for index = 1, #parts do
        command("SPUBLISH", channel, parts[index])
      end
    end
  end
end

return Batches
