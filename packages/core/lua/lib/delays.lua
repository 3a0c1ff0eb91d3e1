-- Messages that were published with a delay. They wait outside the lanes, and join the queue's end when they are due.
-- Each has a serial number, of which its ref is made. A pack waits as one, under the ref of its first member.
local Bodies = require("bodies")
local Budget = require("budget")
local Envelope = require("envelope")
local Keys = require("keys")
local Lanes = require("lanes")
local Pack = require("pack")
local Queue = require("queue")
local now = require("clock")

local Delays = {}

-- Fixed width, so that messages due in the same millisecond keep their order.
local function refOf(serial)
  return string.format("d%014x", serial)
end

-- Lua reads at most 32 bits of a number in a given base, but all of one that starts with 0x.
local function serialOf(ref)
  return string.sub(ref, 1, 1) == "d" and tonumber("0x" .. string.sub(ref, 2))
end

local function setAside(queue, ref, envelope, dueAt)
  local unsaved = queue.unsavedDelays or { envelopes = {}, times = {} }
  queue.unsavedDelays = unsaved
  if dueAt ~= unsaved.dueAt then
    unsaved.dueAt, unsaved.score = dueAt, string.format("%d", dueAt)
  end
  local count = #unsaved.times
  unsaved.envelopes[count + 1], unsaved.envelopes[count + 2] = ref, envelope
  unsaved.times[count + 1], unsaved.times[count + 2] = unsaved.score, ref
end

-- Sets a message or pack aside and returns its ref. `Delays.save` must follow.
function Delays.add(queue, entry)
  local state, count = queue.state, Pack.count(entry)
  local ref = refOf(state.serial + 1)
  state.serial, state.delayed = state.serial + count, state.delayed + count
  setAside(queue, ref, entry, now + Envelope.delay(Pack.lead(entry)))
  return ref
end

function Delays.save(queue)
  local unsaved = queue.unsavedDelays
  queue.unsavedDelays = nil
  redis.call("HSET", Keys.part(queue, "delayed"), unpack(unsaved.envelopes))
  redis.call("ZADD", Keys.part(queue, "delays"), unpack(unsaved.times))
  Queue.wakeAt(queue, tonumber(redis.call("ZRANGE", Keys.part(queue, "delays"), "0", "0", "WITHSCORES")[2]))
end

-- Takes messages and packs out, and calls `visit` with each and its large body, ready to be adopted.
-- Returns how many messages there were.
function Delays.take(queue, refs, visit)
  local envelopes = redis.call("HMGET", Keys.part(queue, "delayed"), unpack(refs))
  redis.call("HDEL", Keys.part(queue, "delayed"), unpack(refs))
  redis.call("ZREM", Keys.part(queue, "delays"), unpack(refs))
  local count = 0
  for index, envelope in ipairs(envelopes) do
    if envelope then
      local members = Pack.count(envelope)
      count = count + members
      -- Each member counts, so that a call releases no more than it can deliver before a short TTL ends them.
      Budget.spend(envelope, members)
      visit(envelope, Envelope.isExternal(envelope) and { key = Bodies.detach(queue, refs[index]), uses = 1 } or nil)
    end
  end
  queue.state.delayed = queue.state.delayed - count
  return count
end

local function discard(queue, refs)
  if #refs == 0 then
    return 0
  end
  return Delays.take(queue, refs, function(_, body)
    if body then
      redis.call("UNLINK", body.key)
    end
  end)
end

-- One step of a scan that removes the messages numbered up to `lastSerial`. Returns their count, and the next step's
-- cursor if there is one.
function Delays.discardPage(queue, lastSerial, cursor)
  local page = redis.call("ZSCAN", Keys.part(queue, "delays"), cursor, "COUNT", Budget.page())
  local refs, seen = {}, {}
  for index = 1, #page[2], 2 do
    local ref = page[2][index]
    refs[#refs + 1] = not seen[ref] and serialOf(ref) <= lastSerial and ref or nil
    seen[ref] = true
  end
  Budget.chores = Budget.chores - 1 - (#page[2] / 2 - #refs)
  return discard(queue, refs), page[1] ~= "0" and page[1] or nil
end

-- If the message with this serial number waits in a pack, gives each member a place of its own.
local function unpackAround(queue, serial)
  for first = serial, math.max(1, serial - Lanes.IDS_PER_PACK), -1 do
    local entry = redis.call("HGET", Keys.part(queue, "delayed"), refOf(first))
    if entry then
      if Pack.is(entry) and serial < first + Pack.count(entry) then
        local dueAt = tonumber(redis.call("ZSCORE", Keys.part(queue, "delays"), refOf(first)))
        for index, envelope in ipairs(Pack.split(entry, {})) do
          setAside(queue, refOf(first + index - 1), envelope, dueAt)
        end
        Delays.save(queue)
      end
      return
    end
  end
end

-- Removes one message, and says whether the ref was that of a delayed one.
function Delays.cancel(queue, ref)
  local serial = serialOf(ref)
  if not serial or serial > queue.state.serial then
    return false
  end
  unpackAround(queue, serial)
  return discard(queue, { ref }) > 0
end

-- Up to `count` messages, soonest first, as { ref, envelope, dueAt, position }: those past the position `after`.
function Delays.list(queue, count, after)
  local messages, rank, first = {}, after and after.rank or 0, after and after.member + 1 or 0
  local rows = redis.call("ZRANGE", Keys.part(queue, "delays"), rank, rank + count, "WITHSCORES")
  for index = 1, #rows, 2 do
    local entry = #messages < count and redis.call("HGET", Keys.part(queue, "delayed"), rows[index])
    local envelopes = entry and Pack.split(entry, {}) or {}
    for member = first, math.min(#envelopes, first + count - #messages) - 1 do
      messages[#messages + 1] = {
        ref = refOf(serialOf(rows[index]) + member),
        envelope = envelopes[member + 1],
        dueAt = rows[index + 1],
        position = { rank = rank, member = member },
      }
    end
    rank, first = rank + 1, 0
  end
  return messages
end

return Delays
