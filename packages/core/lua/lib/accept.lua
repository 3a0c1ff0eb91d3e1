-- Offers a batch of messages to the queues of a partition, which may deduplicate or refuse them.
--
-- Request: { targets = { { queue, envelopes } }, bodies, forced? }. `envelopes` lists positions among the
-- call's envelopes, counted from 1. `bodies` lists the large bodies that
-- were staged, as { position, key, uses }. `forced` says, by position, which messages a full queue must not refuse.
-- Result: { missingBody = true } and nothing stored, or { targets = { { gone = true } | { refused? } } }, where
-- `refused` counts the target's messages from 0.
local Budget = require("budget")
local Call = require("call")
local Dedup = require("dedup")
local Delays = require("delays")
local Enqueue = require("enqueue")
local Envelope = require("envelope")
local Flow = require("flow")
local Outbox = require("outbox")
local Pack = require("pack")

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
  -- The earlier messages of this batch may go to consumers with free credit, or expire.
  Flow.advance(queue)
  return Flow.excess(queue, 1, size) > 0
end

local function deadLetterRefused(queue, envelope, staged)
  local facts = { reason = "maxlen" }
  if queue.settings.overflow == "reject-publish-dlx" and Outbox.addressDeadLetters(queue, 1, facts) then
    local copy = staged and staged.key .. ":refused"
    if copy then
      redis.call("COPY", staged.key, copy, "REPLACE")
    end
    Outbox.writer(queue, facts)(envelope, copy)
  end
end

-- The envelopes at `positions`, and the position of each. With `singly`, packs are taken apart.
local function gather(positions, singly)
  local envelopes, origins = {}, {}
  for _, position in ipairs(positions) do
    if singly then
      Pack.split(ARGV[OFFSET + position], envelopes)
    else
      envelopes[#envelopes + 1] = ARGV[OFFSET + position]
    end
    for index = #origins + 1, #envelopes do
      origins[index] = position
    end
  end
  return envelopes, origins
end

local function offer(queue, positions, bodies, request)
  local state, settings = queue.state, queue.settings
  local write, guarded = Enqueue.writer(queue), refusesWhenFull(settings)
  local ids, seen, hasRepeat
  if settings.dedupWindowMs and not request.forwarded then
    ids, seen, hasRepeat = Dedup.recall(queue, (gather(positions, true)))
  end
  local singly = guarded or hasRepeat or settings.orderedBy
  local envelopes, origins = gather(positions, singly)
  local sheds = settings.maxLength or settings.maxLengthBytes or settings.messageTtlMs
  local refused, stored = nil, 0
  for index = 1, #envelopes do
    local envelope, position, id = envelopes[index], origins[index], singly and ids and ids[index]
    if id and seen[id] then
      state.deduplicated, ids[index] = state.deduplicated + 1, nil
    elseif guarded and not (request.forced and request.forced[position]) and isFull(queue, envelope) then
      deadLetterRefused(queue, envelope, bodies[position])
      refused = refused or {}
      refused[#refused + 1] = index - 1
      if id then
        ids[index] = nil
      end
    else
      local count, hasTtl = write(envelope, bodies[position])
      stored = stored + count
      if sheds or hasTtl then
        Budget.earn(envelope, count)
      end
      if id then
        seen[id] = true
      end
    end
  end
  if queue.unsavedDelays then
    Delays.save(queue)
  end
  if ids then
    Dedup.remember(queue, ids)
  end
  state.published = state.published + stored
  Flow.advance(queue)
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
