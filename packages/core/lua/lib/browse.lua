-- Finds and lists single messages, wherever they are kept.
--
-- A message is { lane, id, ref, envelope, holder, marks }, and for an unread member of a pack also `member`, with `id`
-- the pack's. Its holder is one of:
--   "fresh"     never read
--   "returned"  pending under a reserved consumer and served first, oldest first
--   "blocked"   waiting for its ordering key
--   "waiting"   sitting out a retry delay
--   otherwise   the id of the subscription that it was delivered to
-- Marks live in the pending entry's delivery count, doubled so that the claim of a redelivery leaves them alone:
-- 1 for redelivered, 2 if its last consumer died, and 4 for each failed attempt.
local Budget = require("budget")
local Lanes = require("lanes")
local Pack = require("pack")
local Packs = require("packs")

local Browse = {}

local GROUP = Lanes.GROUP

function Browse.marksOf(pending)
  return math.floor(pending[4] / 2)
end

local function describe(lane, entry, pending)
  local envelope = entry[2][2]
  Budget.spend(envelope)
  return {
    lane = lane,
    id = entry[1],
    ref = Lanes.ref(lane, entry[1]),
    envelope = envelope,
    holder = pending and pending[2] or "fresh",
    marks = pending and Browse.marksOf(pending) or 0,
  }
end

local function describeMember(lane, id, pack, member)
  local message = describe(lane, { id, { "m", Pack.slice(pack, member, 1) } })
  message.ref, message.member = Lanes.memberRef(lane, id, member), member
  return message
end

local function findEntry(queue, priority, id)
  local lane = Lanes.find(queue, priority)
  local key = lane and Lanes.key(queue, lane)
  local entry = key and redis.call("XRANGE", key, id, id)[1]
  if entry and not Pack.is(entry[2][2]) then
    return describe(lane, entry, redis.call("XPENDING", key, GROUP, id, id, "1")[1])
  end
end

-- A delivered member of a pack is unpacked on the way.
function Browse.find(queue, ref)
  local priority, id = Lanes.parse(ref)
  local message = findEntry(queue, priority, id)
  local main = not message and Lanes.mainOf(queue, priority)
  if not main then
    return message
  end
  local packId, member = Lanes.packOf(id)
  local pack = Packs.read(queue, main, packId)
  local record = pack and Packs.record(queue, main, packId, pack)
  if record and Pack.has(record.unread, member) then
    return describeMember(main, packId, pack, member)
  elseif record and #record.runs > 0 then
    Packs.unpack(queue, main, packId)
    return findEntry(queue, priority, id)
  end
end

local function listFresh(queue, lane, count, last, after)
  local key, messages = Lanes.key(queue, lane), {}
  local first = lane.head or "(" .. lane.cursor
  if after then
    first = after.member and after.id or "(" .. after.id
  end
  while #messages < count do
    local wanted = math.ceil((count - #messages) / (lane.packed > 0 and Lanes.IDS_PER_PACK or 1))
    local entries = redis.call("XRANGE", key, first, last, "COUNT", wanted)
    for _, entry in ipairs(entries) do
      local id, pack = entry[1], entry[2][2]
      if not Pack.is(pack) then
        messages[#messages + 1] = describe(lane, entry)
      else
        for _, member in ipairs(Pack.members(Packs.record(queue, lane, id, pack).unread)) do
          if #messages < count and not (after and after.id == id and member <= after.member) then
            messages[#messages + 1] = describeMember(lane, id, pack, member)
          end
        end
      end
      first = "(" .. id
    end
    if #entries < wanted then
      break
    end
  end
  return messages
end

-- Up to `count` of the holder's messages, oldest first: those past the message `after`, up to the id or time `last`.
function Browse.list(queue, lane, holder, count, last, after)
  if count <= 0 then
    return {}
  elseif holder == "fresh" then
    return listFresh(queue, lane, count, last or "+", after)
  end
  local key, messages = Lanes.key(queue, lane), {}
  local first = after and "(" .. after.id or "-"
  for index, pending in ipairs(redis.call("XPENDING", key, GROUP, first, last or "+", count, holder)) do
    messages[index] = describe(lane, redis.call("XRANGE", key, pending[1], pending[1])[1], pending)
  end
  return messages
end

local function listReturned(queue, lane, count, time)
  local source, last = Lanes.nextReturned(queue, lane)
  if time and not (last and Lanes.timeOf(last) <= tonumber(time)) then
    last = time
  end
  return source and Browse.list(queue, source, "returned", count, last) or {}
end

-- The next ready messages enqueued no later than `time`, all from one lane and holder. Empty when there are none.
function Browse.head(queue, count, time)
  for _, lane in ipairs(queue.state.lanes) do
    local messages = listReturned(queue, lane, count, time)
    if #messages == 0 and queue.state.blocked > 0 then
      messages = Browse.list(queue, lane, "blocked", count, time)
    end
    if #messages == 0 and lane.fresh > 0 then
      messages = Browse.list(queue, lane, "fresh", count, time)
    end
    if #messages > 0 then
      return messages
    end
  end
  return {}
end

-- When the oldest ready message was enqueued.
function Browse.oldestReadyTime(queue)
  local oldest
  for _, lane in ipairs(queue.state.lanes) do
    for holder, count in pairs({ returned = lane.returned, blocked = queue.state.blocked, fresh = lane.fresh }) do
      local message = count > 0 and Browse.list(queue, lane, holder, 1)[1]
      oldest = message and math.min(oldest or math.huge, Lanes.timeOf(message.id)) or oldest
    end
  end
  return oldest
end

return Browse
