#!lua flags=allow-oom
-- Stores messages from an outbox, each once in each queue whoever sends it.
--
-- Request: { outbox, floor, targets = { { queue, envelopes } }, letters = { { id, whenFull, body? } } }
--   `letters` describes the call's envelopes: the outbox id in sortable form, and the position of a large body.
--   `whenFull` says what a full queue does: "refuse" as it would a publisher, "take" it all the same, or have it
--   "wait", which with "move" it does even if it would drop its head instead.
--   `floor` is the oldest id that was still in the outbox.
-- Result: { dropped?, waitsFrom?, gone?, error? }: the positions that a queue refused, the first that has to be sent
--   again, the queues that are gone, and why one failed.
--
-- What is below a floor has been forwarded. From there on the partition remembers the `ids` that every queue has had,
-- and in `partial`, by queue, those that only some have. A letter that waits may be sent to other queues the next time.
local Call = require("queue/call")
local Enqueue = require("queue/enqueue")
local Envelope = require("base/envelope")
local Flow = require("queue/flow")
local Keys = require("base/keys")
local Limits = require("features/limits")
local Memory = require("base/memory")
local Operation = require("queue/operation")
local Pressure = require("features/pressure")
local Screening = require("features/screening")
local command = require("base/command")

local STAGED_BODY_LIFE_MS = "30000"
-- The record of a queue's own outbox must not outlive the queue for ever. Losing one early can only repeat a letter.
local RECORD_LIFE_MS = "86400000"

local function ownKey(request)
  return string.find(request.outbox, "%D") and Keys.forwarded .. ":" .. request.outbox
end

local function setFrom(ids, floor)
  local set = {}
  for _, id in ipairs(ids) do
    set[id] = id >= floor or nil
  end
  return set
end

local function listOf(set, except)
  local ids = {}
  for id in pairs(set) do
    ids[#ids + 1] = not except[id] and id or nil
  end
  return ids
end

local function recall(request)
  local key = ownKey(request)
  local packed = key and command("GET", key) or not key and command("HGET", Keys.forwarded, request.outbox)
  local stored = packed and cmsgpack.unpack(packed) or { floor = "", ids = {} }
  local floor = stored.floor > request.floor and stored.floor or request.floor
  local record = { floor = floor, known = setFrom(stored.ids, floor), partial = {} }
  for queueId, ids in pairs(stored.partial or {}) do
    record.partial[queueId] = setFrom(ids, floor)
  end
  return record
end

-- Written for a repeat too, or the WAIT behind it would cover nothing.
local function remember(request, record)
  local stored, key = { floor = record.floor, ids = listOf(record.known, {}), partial = {} }, ownKey(request)
  for queueId, set in pairs(record.partial) do
    local ids = listOf(set, record.known)
    stored.partial[queueId] = ids[1] and ids
  end
  if key then
    command("SET", key, cmsgpack.pack(stored), "PX", RECORD_LIFE_MS)
  else
    command("HSET", Keys.forwarded, request.outbox, cmsgpack.pack(stored))
  end
end

local function stage(letter)
  local key = Keys.forwarded .. ":body"
  command("SET", key, Call.envelope(letter.body), "PX", STAGED_BODY_LIFE_MS)
  return { key = key, uses = 1 }
end

-- Returns false if the letter has to wait.
local function tryToStore(queue, letter, position, dropped)
  local envelope, whenFull = Call.envelope(position), letter.whenFull
  local bytes = #envelope + (letter.body and select(3, Envelope.header(envelope)) or 0)
  local isGuarded = whenFull == "move" or (whenFull ~= "take" and Limits.refuseWhenFull(queue.settings))
  local isFull = isGuarded and Screening.isFull(queue, envelope)
  if (isFull and whenFull ~= "refuse") or not Pressure.hasRoomFor(queue, bytes) then
    return false
  end
  local body = letter.body and stage(letter)
  if not isFull then
    Enqueue.add(queue, envelope, body)
  elseif not Screening.refuse(queue, envelope, body) then
    dropped[#dropped + 1] = position
  end
  if body and isFull then
    command("UNLINK", body.key)
  end
  Memory.add(bytes)
  return true
end

local store = Operation.define(function(queue, target, call)
  local record = call.record
  local had = record.partial[queue.id] or {}
  record.partial[queue.id] = had
  for _, position in ipairs(target.envelopes) do
    local letter = call.letters[position]
    if letter.id >= record.floor and not record.known[letter.id] and not had[letter.id] then
      if not tryToStore(queue, letter, position, call.dropped) then
        Flow.advance(queue)
        return { waitsFrom = position }
      end
      had[letter.id] = true
    end
  end
  Flow.advance(queue)
end)

return Call.define(function(request)
  local record = recall(request)
  local call, result, gone = { letters = request.letters, record = record, dropped = {} }, {}, {}
  for _, target in ipairs(request.targets) do
    local exception = store(target, call)
    if exception then
      result.waitsFrom = math.min(result.waitsFrom or math.huge, exception.waitsFrom or target.envelopes[1])
      result.error = result.error or exception.error
      gone[#gone + 1] = exception.status == "no_queue" and target.queue or nil
    end
  end
  for position, letter in ipairs(request.letters) do
    if position < (result.waitsFrom or math.huge) and letter.id >= record.floor then
      record.known[letter.id] = true
    end
  end
  remember(request, record)
  result.dropped, result.gone = call.dropped[1] and call.dropped, gone[1] and gone
  return result
end)
