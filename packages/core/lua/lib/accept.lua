-- Offers a batch of messages to the queues of a partition, which may deduplicate or refuse them.
--
-- Request: { targets = { { queue, envelopes } }, bodies, forced? }. `envelopes` lists positions among the
-- call's envelopes, counted from 1. `bodies` lists the large bodies that
-- were staged, as { position, key, uses }. `forced` says, by position, which messages a full queue must not refuse.
-- Result: { missingBody = true } and nothing stored, or { targets = { { gone = true } | { refused? } } }, where
-- `refused` counts the target's messages from 0.
local Call = require("call")
local Enqueue = require("enqueue")
local Envelope = require("envelope")
local Flow = require("flow")
local Keys = require("keys")
local Outbox = require("outbox")
local Pack = require("pack")
local Properties = require("properties")
local Queue = require("queue")
local now = require("clock")

local Accept = {}

local OFFSET = Call.FIRST_ENVELOPE - 1

local function refusesWhenFull(settings)
  return (settings.maxLength or settings.maxLengthBytes) and (settings.overflow or "drop-head") ~= "drop-head"
end

local function isFull(queue, envelope)
  local flags, _, size = Envelope.header(envelope)
  if bit.band(flags, Envelope.DELAY) ~= 0 or Flow.excess(queue, 1, size) <= 0 then
    return false
  end
  -- Consumers with free credit would have taken the earlier messages of this batch.
  Flow.advance(queue)
  return Flow.excess(queue, 1, size) > 0
end

local function deadLetterRefused(queue, envelope, staged)
  local facts = { reason = "maxlen" }
  if queue.settings.overflow == "reject-publish-dlx" and Outbox.addressDeadLetter(queue, facts) then
    local copy = staged and staged.key .. ":refused"
    if copy then
      redis.call("COPY", staged.key, copy, "REPLACE")
    end
    Outbox.add(queue, envelope, copy, facts)
  end
end

-- The envelopes at `positions`, and the position of each. With `singly`, packs are taken apart.
local function gather(positions, singly)
  local envelopes, origins = {}, {}
  for _, position in ipairs(positions) do
    local envelope = ARGV[OFFSET + position]
    local members = singly and Pack.is(envelope) and Pack.count(envelope)
    for member = 0, (members or 1) - 1 do
      envelopes[#envelopes + 1] = members and Pack.slice(envelope, member, 1) or envelope
      origins[#envelopes] = position
    end
  end
  return envelopes, origins
end

-- The message id of each envelope, and the set of those that the queue has seen within its window.
local function recallIds(queue, envelopes)
  local ids, present, seen = {}, {}, {}
  for index, envelope in ipairs(envelopes) do
    ids[index] = Properties.messageId(envelope)
    present[#present + 1] = ids[index]
  end
  if #present > 0 then
    for index, forgetAt in ipairs(redis.call("ZMSCORE", Keys.part(queue, "dedup"), unpack(present))) do
      seen[present[index]] = forgetAt and tonumber(forgetAt) > now
    end
  end
  return ids, seen
end

local function offer(queue, positions, bodies, request)
  local state, settings = queue.state, queue.settings
  local write, guarded = Enqueue.writer(queue), refusesWhenFull(settings)
  local deduplicates = settings.dedupWindowMs and not request.forwarded
  local envelopes, origins = gather(positions, guarded or deduplicates or settings.orderedBy)
  local ids, seen, forgetAt
  if deduplicates then
    ids, seen = recallIds(queue, envelopes)
    forgetAt = string.format("%d", now + settings.dedupWindowMs)
  end
  local refused, remembered, stored = nil, {}, 0
  for index = 1, #envelopes do
    local envelope, position, id = envelopes[index], origins[index], ids and ids[index]
    if id and seen[id] then
      state.deduplicated = state.deduplicated + 1
    elseif guarded and not (request.forced and request.forced[position]) and isFull(queue, envelope) then
      deadLetterRefused(queue, envelope, bodies[position])
      refused = refused or {}
      refused[#refused + 1] = index - 1
    else
      stored = stored + write(envelope, bodies[position])
      if id then
        seen[id] = true
        remembered[#remembered + 1] = forgetAt
        remembered[#remembered + 1] = id
      end
    end
  end
  if #remembered > 0 then
    redis.call("ZADD", Keys.part(queue, "dedup"), unpack(remembered))
    Queue.wakeAt(queue, tonumber(forgetAt))
  end
  state.published = state.published + stored
  Flow.advance(queue)
  -- A TTL of 0 is over already.
  Flow.catchUp(queue)
  return { refused = refused }
end

-- The positions in the set `repeats` are passed over.
function Accept.batch(request, repeats)
  local bodies = {}
  for _, staged in ipairs(request.bodies) do
    if redis.call("EXISTS", staged.key) == 0 then
      return { missingBody = true }
    end
    bodies[staged.position] = staged
  end
  local results = {}
  for index, target in ipairs(request.targets) do
    local positions = {}
    for _, position in ipairs(target.envelopes) do
      if not repeats[position] then
        positions[#positions + 1] = position
      end
    end
    local queue = Flow.open(target.queue)
    results[index] = queue and offer(queue, positions, bodies, request) or { gone = true }
  end
  for _, staged in pairs(bodies) do
    if staged.uses > 0 then
      redis.call("UNLINK", staged.key)
    end
  end
  return { targets = results }
end

return Accept
