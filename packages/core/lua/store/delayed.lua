-- Messages that are not due yet wait outside the lanes: the hash `delayed` has each entry by ref, and the sorted set
-- `delays` its time. A pack waits as one, under the ref of its first member.
local Bodies = require("store/bodies")
local Budget = require("base/budget")
local Envelope = require("base/envelope")
local Keys = require("base/keys")
local Pack = require("store/pack")
local Properties = require("base/properties")
local Refs = require("store/refs")
local command = require("base/command")

local Delayed = {}

local ENTRIES_PER_SCAN = "20"

local function put(queue, ref, entry, dueAt)
  command("HSET", Keys.part(queue, "delayed"), ref, entry)
  command("ZADD", Keys.part(queue, "delays"), dueAt, ref)
end

-- Returns when the entry is due.
function Delayed.add(queue, entry, now, body)
  local state, count = queue.state, Pack.count(entry)
  local ref, dueAt = Refs.ofDelayed(state.serial + 1), now + Envelope.delay(Pack.lead(entry))
  state.serial, state.delayed = state.serial + count, state.delayed + count
  put(queue, ref, entry, string.format("%d", dueAt))
  if body then
    Bodies.adopt(queue, ref, body)
  end
  return dueAt
end

-- Removes entries, after calling `visit`, if given, with each and its large body. Returns how many messages they held.
function Delayed.take(queue, refs, visit)
  if #refs == 0 then
    return 0
  end
  local count = 0
  for index, entry in ipairs(command("HMGET", Keys.part(queue, "delayed"), unpack(refs))) do
    local members = entry and Pack.count(entry) or 0
    count = count + members
    -- Each member counts, so that a call releases no more than it can deliver before a short TTL ends them.
    Budget.spend(entry or "", math.max(members, 1))
    if entry and visit then
      visit(queue, entry, Envelope.isExternal(entry) and { key = Bodies.key(queue, refs[index]), uses = 1 } or nil)
    end
  end
  command("HDEL", Keys.part(queue, "delayed"), unpack(refs))
  command("ZREM", Keys.part(queue, "delays"), unpack(refs))
  queue.state.delayed = queue.state.delayed - count
  if queue.state.large > 0 then
    Bodies.delete(queue, refs)
  end
  return count
end

-- One step of a scan that removes the messages numbered up to `lastSerial`. Returns their count, and the next step's
-- cursor if there is one.
function Delayed.discardPage(queue, lastSerial, cursor)
  local page = command("ZSCAN", Keys.part(queue, "delays"), cursor, "COUNT", Budget.page())
  local refs, seen = {}, {}
  for index = 1, #page[2], 2 do
    local ref = page[2][index]
    refs[#refs + 1] = not seen[ref] and Refs.serialOf(ref) <= lastSerial and ref or nil
    seen[ref] = true
  end
  Budget.steps = Budget.steps - 1 - (#page[2] / 2 - #refs)
  return Delayed.take(queue, refs), page[1] ~= "0" and page[1] or nil
end

-- If the message with this serial number waits in a pack, gives each member a place of its own.
local function unpackAround(queue, serial)
  for first = serial, math.max(1, serial - Refs.IDS_PER_PACK), -1 do
    local entry = command("HGET", Keys.part(queue, "delayed"), Refs.ofDelayed(first))
    if entry then
      if Pack.is(entry) and serial < first + Pack.count(entry) then
        local dueAt = command("ZSCORE", Keys.part(queue, "delays"), Refs.ofDelayed(first))
        local envelopes = Pack.split(entry, {})
        -- The first member takes the pack's own place, so it goes last.
        for index = #envelopes, 1, -1 do
          put(queue, Refs.ofDelayed(first + index - 1), envelopes[index], dueAt)
        end
      end
      return
    end
  end
end

-- Removes one message. Says whether it was still there, or returns nil if the ref is not that of a delayed message.
function Delayed.cancel(queue, ref)
  local serial = Refs.serialOf(ref)
  if not serial or serial > queue.state.serial then
    return serial and false
  end
  unpackAround(queue, serial)
  return Delayed.take(queue, { ref }) > 0
end

-- One step of a scan that removes the messages with this id. Returns their count, and the next step's cursor if there
-- is one. Unlike a listing, a scan misses nothing while other messages come and go.
function Delayed.cancelPage(queue, messageId, cursor)
  local page, count = command("HSCAN", Keys.part(queue, "delayed"), cursor, "COUNT", ENTRIES_PER_SCAN), 0
  for index = 1, #page[2], 2 do
    local first, entry = Refs.serialOf(page[2][index]), page[2][index + 1]
    Budget.spend(entry, 1)
    for member, envelope in ipairs(string.find(entry, messageId, 1, true) and Pack.split(entry, {}) or {}) do
      if Properties.messageId(envelope) == messageId and Delayed.cancel(queue, Refs.ofDelayed(first + member - 1)) then
        count, Budget.steps = count + 1, Budget.steps - 1
      end
    end
  end
  Budget.steps = Budget.steps - 1
  return count, page[1] ~= "0" and page[1] or nil
end

-- Up to `count` messages, soonest first, as { ref, envelope, dueAt, position }: those past the position `after`.
function Delayed.list(queue, count, after)
  local messages, rank, first = {}, after and after.rank or 0, after and after.member + 1 or 0
  local rows = command("ZRANGE", Keys.part(queue, "delays"), rank, rank + count, "WITHSCORES")
  for index = 1, #rows, 2 do
    local entry = #messages < count and command("HGET", Keys.part(queue, "delayed"), rows[index])
    local envelopes = entry and Pack.split(entry, {}) or {}
    for member = first, math.min(#envelopes, first + count - #messages) - 1 do
      messages[#messages + 1] = {
        ref = Refs.ofDelayed(Refs.serialOf(rows[index]) + member),
        envelope = envelopes[member + 1],
        holder = "delayed",
        marks = 0,
        dueAt = rows[index + 1],
        position = { rank = rank, member = member },
      }
    end
    rank, first = rank + 1, 0
  end
  return messages
end

return Delayed
