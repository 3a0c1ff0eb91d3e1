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
-- Hashing more again would cost more than another message does.
local MOST_JOINED_TO_HEAD_BYTES = 2000
-- A session that was listening is taken to be so for this long. Redis needs about as long to notice that it is not.
local TRUSTED_MS = 10
local HEAD = '{"subscription":"%s","epoch":%d,"sequence":%d,"cost":%d,"parts":%d,"refs":"%s"%s\n'

local listening, trustedFrom = {}, -math.huge

function Batches.canReach(session)
  if math.abs(Context.now - trustedFrom) > TRUSTED_MS then
    listening, trustedFrom = {}, Context.now
  end
  if session == Context.evicted then
    -- A frozen process still looks as if it were listening.
    return false
  elseif session == Context.session or listening[session] then
    return true
  end
  listening[session] = command("PUBSUB", "SHARDNUMSUB", Keys.inboxChannel(session))[2] > 0
  return listening[session]
end

-- The batch that this call is filling for the subscription.
function Batches.open(queue, subscription)
  queue.batches = queue.batches or {}
  local batch = queue.batches[subscription]
  -- One of an earlier epoch would only be ignored.
  if not batch or batch.epoch ~= subscription.epoch then
    subscription.sequence = subscription.sequence + 1
    batch =
      { epoch = subscription.epoch, sequence = subscription.sequence, cost = 0, count = 0, refs = {}, pieces = {} }
    queue.batches[subscription] = batch
  end
  return batch
end

-- The fields that few batches have in their heads; see src/queues/delivery-batch.ts.
function Batches.notes(batch)
  batch.notes = batch.notes or {}
  return batch.notes
end

-- The batch's head, and its pieces joined into parts that are worth sending.
local function partsOf(subscription, batch)
  local pieces, parts = batch.pieces, { false, false }
  local first, bytes, count = 1, 0, 1
  for index = 1, #pieces do
    bytes = bytes + #pieces[index]
    if index == #pieces or bytes + #pieces[index + 1] > MOST_JOINED_BYTES then
      count = count + 1
      parts[count] = first == index and pieces[index] or table.concat(pieces, "", first, index)
      first, bytes = index + 1, 0
    end
  end
  local only = ""
  if count == 1 or (count == 2 and #parts[2] <= MOST_JOINED_TO_HEAD_BYTES) then
    only, parts[2], count = parts[2] or "", nil, 1
  end
  local refs = #batch.refs == 1 and batch.refs[1] or table.concat(batch.refs, ",")
  local notes = batch.notes and "," .. string.sub(cjson.encode(batch.notes), 2) or "}"
  parts[1] = string.format(HEAD, subscription.id, batch.epoch, batch.sequence, batch.cost, count, refs, notes) .. only
  return parts
end

-- Sends the queue's batches. The caller's own are added to `own`.
function Batches.send(queue, own)
  if not queue.batches then
    return
  end
  for subscription, batch in pairs(queue.batches) do
    local parts = partsOf(subscription, batch)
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
