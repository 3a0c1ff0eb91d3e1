-- Adds messages to a queue that looks at each before it takes it: to turn away repeats, to refuse when it is full, or
-- to order them by key.
local Call = require("queue/call")
local Dedup = require("features/dedup")
local Enqueue = require("queue/enqueue")
local Envelope = require("base/envelope")
local Flow = require("queue/flow")
local Limits = require("features/limits")
local Outbox = require("features/outbox")
local Store = require("store/store")
local command = require("base/command")

local Screening = {}

function Screening.applies(settings)
  return settings.dedupWindowMs or settings.orderedBy or Limits.refuseWhenFull(settings)
end

-- Whether the message would take the queue past its limits.
function Screening.isFull(queue, envelope)
  local flags, _, size = Envelope.header(envelope)
  if bit.band(flags, Envelope.DELAY) ~= 0 or Limits.excess(queue, 1, size) <= 0 then
    return false
  end
  -- The earlier messages of this batch may go to consumers with free credit, or expire.
  Flow.advance(queue)
  return Limits.excess(queue, 1, size) > 0
end

-- Says whether the message was dead-lettered instead.
function Screening.refuse(queue, envelope, body)
  local facts = { reason = "maxlen" }
  if queue.settings.overflow ~= "reject-publish-dlx" or not Outbox.addressDeadLetters(queue, 1, facts) then
    return false
  end
  local copy = body and body.key .. ":refused"
  if copy then
    command("COPY", body.key, copy, "REPLACE")
  end
  Outbox.writer(queue, facts)(envelope, copy)
  return true
end

-- The messages at `positions`, each by itself, and the position of each.
local function takeApart(positions)
  local envelopes, origins = {}, {}
  for _, position in ipairs(positions) do
    Store.split(Call.envelope(position), envelopes)
    for index = #origins + 1, #envelopes do
      origins[index] = position
    end
  end
  return envelopes, origins
end

local function addSingly(queue, envelopes, origins, bodies, ids, seen)
  local refuses, refused = Limits.refuseWhenFull(queue.settings), nil
  for index, envelope in ipairs(envelopes) do
    local id, body = ids[index], bodies[origins[index]]
    if id and seen[id] then
      queue.state.deduplicated, ids[index] = queue.state.deduplicated + 1, nil
    elseif refuses and Screening.isFull(queue, envelope) then
      Screening.refuse(queue, envelope, body)
      refused = refused or {}
      refused[#refused + 1], ids[index] = index - 1, nil
    else
      Enqueue.add(queue, envelope, body)
      if id then
        seen[id] = true
      end
    end
  end
  return refused
end

-- Adds the call's envelopes at `positions`. Returns the messages that were refused, if any, counted from 0.
function Screening.add(queue, positions, bodies)
  local settings, refused = queue.settings, nil
  local envelopes, origins = takeApart(positions)
  local ids, seen, hasRepeat = {}, nil, false
  if settings.dedupWindowMs then
    ids, seen, hasRepeat = Dedup.recall(queue, envelopes)
  end
  if hasRepeat or settings.orderedBy or Limits.refuseWhenFull(settings) then
    refused = addSingly(queue, envelopes, origins, bodies, ids, seen)
  else
    for _, position in ipairs(positions) do
      Enqueue.add(queue, Call.envelope(position), bodies[position])
    end
  end
  if settings.dedupWindowMs then
    Dedup.remember(queue, ids)
  end
  return refused
end

return Screening
