-- Finds and lists single messages, wherever they are kept.
--
-- Beside what store.lua describes, a message has its `lane` and `id`. A member of a pack has the pack's, and `member`.
local Budget = require("base/budget")
local Context = require("base/context")
local Envelope = require("base/envelope")
local Lanes = require("store/lanes")
local Loose = require("store/loose")
local Pack = require("store/pack")
local Packs = require("store/packs")
local Refs = require("store/refs")
local command = require("base/command")

local Browse = {}

local GROUP = Lanes.GROUP

function Browse.describe(lane, id, envelope, holder, marks, member)
  local flags, _, size = Envelope.header(envelope)
  Budget.spend(envelope)
  return {
    ref = member and Refs.ofMember(lane, id, member) or Refs.of(lane, id),
    envelope = envelope,
    size = size,
    flags = flags,
    holder = holder,
    marks = marks,
    ttl = flags ~= 0 and Envelope.ttl(envelope) or nil,
    lane = lane,
    id = id,
    member = member,
  }
end

local describe = Browse.describe

local function findMember(queue, main, id)
  local packId, member = Refs.packOf(id)
  local pack = Packs.read(queue, main, packId)
  local holder = pack and member < Pack.count(pack) and Packs.holderOf(Packs.record(queue, main, packId, pack), member)
  return holder and describe(main, packId, Pack.slice(pack, member, 1), holder, 0, member)
end

local function findEntry(queue, lane, id)
  local key = Lanes.key(queue, lane)
  local row = command("XRANGE", key, id, id)[1]
  if not row or Pack.is(row[2][2]) then
    return nil
  end
  local pending = command("XPENDING", key, GROUP, id, id, "1")[1]
  return describe(lane, id, row[2][2], pending and pending[2] or "fresh", pending and Lanes.marksOf(pending) or 0)
end

-- The messages that exist among `refs`, in order. The refs of a caller from outside are `unchecked`.
function Browse.find(queue, refs, unchecked)
  local messages = {}
  for _, ref in ipairs(refs) do
    if not unchecked or Refs.isValid(ref) then
      local priority, id = Refs.parse(ref)
      local lane, main = Lanes.find(queue, priority), Loose.mainOf(queue, priority)
      messages[#messages + 1] = main and findMember(queue, main, id) or lane and findEntry(queue, lane, id) or nil
    end
  end
  return messages
end

-- Just enough of messages that are known to be kept singly for `assign`, without reading them.
function Browse.locate(queue, refs)
  local messages = {}
  for index, ref in ipairs(refs) do
    local priority, id = Refs.parse(ref)
    messages[index] = { lane = Lanes.find(queue, priority), id = id }
  end
  return messages
end

local function listFresh(queue, lane, count, last, after)
  local key, messages = Lanes.key(queue, lane), {}
  local first = lane.head or "(" .. lane.cursor
  if after and Refs.isAfter(after.id, lane.cursor) or after and after.id == lane.head then
    first = after.member and after.id or "(" .. after.id
  end
  while #messages < count do
    local wanted = math.ceil((count - #messages) / (lane.packed > 0 and Refs.IDS_PER_PACK or 1))
    local ids, entries = Lanes.columns(command("XRANGE", key, first, last, "COUNT", wanted))
    for index, id in ipairs(ids) do
      local entry = entries[index]
      if not Pack.is(entry) then
        messages[#messages + 1] = describe(lane, id, entry, "fresh", 0)
      else
        for _, member in ipairs(Pack.members(Packs.record(queue, lane, id, entry).unread)) do
          if #messages < count and not (after and after.id == id and member <= after.member) then
            messages[#messages + 1] = describe(lane, id, Pack.slice(entry, member, 1), "fresh", 0, member)
          end
        end
      end
      first = "(" .. id
    end
    if #ids < wanted then
      break
    end
  end
  return messages
end

-- Up to `count` of the holder's messages in one lane, oldest first: those past `after`, up to the id or time `last`.
local function listLane(queue, lane, holder, count, last, after)
  if count <= 0 then
    return {}
  end
  last = type(last) == "number" and string.format("%d", last) or last or "+"
  if holder == "fresh" then
    return listFresh(queue, lane, count, last, after)
  end
  local key, messages = Lanes.key(queue, lane), {}
  local first = after and "(" .. after.id or "-"
  for index, pending in ipairs(command("XPENDING", key, GROUP, first, last, count, holder)) do
    local id = pending[1]
    messages[index] = describe(lane, id, command("XRANGE", key, id, id)[1][2][2], holder, Lanes.marksOf(pending))
  end
  return messages
end

local function earlierOf(id, time)
  return time and not (id and Refs.timeOf(id) <= time) and time or id
end

-- The next ready messages enqueued no later than `time`, all of one priority and holder. Empty when there are none.
function Browse.head(queue, count, time)
  for _, lane in ipairs(queue.state.lanes) do
    local source, last = Loose.nextReturned(queue, lane)
    local messages = source and listLane(queue, source, "returned", count, earlierOf(last, time)) or {}
    if #messages == 0 and queue.state.blocked > 0 then
      messages = listLane(queue, lane, "blocked", count, time)
    end
    if #messages == 0 and lane.fresh > 0 then
      messages = listLane(queue, lane, "fresh", count, time)
    end
    if #messages > 0 then
      return messages
    end
  end
  return {}
end

-- As `head`, for the messages of one holder that has read them.
function Browse.heldBy(queue, holder, count, time)
  if count <= 0 then
    return {}
  end
  Packs.unpackAll(queue)
  for _, lane in ipairs(queue.state.lanes) do
    local source, last = Loose.nextPending(queue, lane, holder)
    local messages = listLane(queue, source, holder, count, earlierOf(last, time))
    if #messages > 0 then
      return messages
    end
  end
  return {}
end

-- Up to `count` refs of what a subscription holds, and if there may be more, the cursor to go on from.
function Browse.refsHeldBy(queue, holder, count, cursor)
  local refs = {}
  Packs.unpackAll(queue)
  for _, lane in ipairs(queue.state.lanes) do
    if not cursor or lane.priority <= cursor.lane then
      local first = cursor and cursor.lane == lane.priority and "(" .. cursor.after or "-"
      for _, pending in ipairs(command("XPENDING", Lanes.key(queue, lane), GROUP, first, "+", count, holder)) do
        refs[#refs + 1] = Refs.of(lane, pending[1])
        if #refs == count then
          return refs, { lane = lane.priority, after = pending[1] }
        end
      end
    end
  end
  return refs
end

-- Among the subscription's oldest `count` deliveries of each priority.
function Browse.longestHeldMs(queue, holder, count)
  local longest = 0
  Packs.unpackAll(queue)
  for _, lane in ipairs(queue.state.lanes) do
    for _, pending in ipairs(command("XPENDING", Lanes.key(queue, lane), GROUP, "-", "+", count, holder)) do
      longest = math.max(longest, pending[3])
    end
  end
  return longest
end

-- The places where the holders' messages are, in the order that they are served from. Each has a rank that later calls
-- agree on.
local function places(queue, holders)
  local list = {}
  for _, lane in ipairs(queue.state.lanes) do
    for step, holder in ipairs(holders) do
      local rank = -math.floor(lane.priority) * 10 + step * 2 - (Refs.isLoose(lane.priority) and 1 or 0)
      list[#list + 1] = { lane = lane, holder = holder, rank = rank }
    end
  end
  table.sort(list, function(one, other)
    return one.rank < other.rank
  end)
  return list
end

-- Up to `count` messages of up to four holders, enqueued no later than `time`. Each has a `position`, and `after` is
-- that of the last one seen.
function Browse.list(queue, holders, count, time, after)
  local messages = {}
  for _, place in ipairs(places(queue, holders)) do
    local room = (not after or place.rank >= after.rank) and count - #messages or 0
    local from = after and place.rank == after.rank and after or nil
    for _, message in ipairs(listLane(queue, place.lane, place.holder, room, time, from)) do
      message.position = { rank = place.rank, id = message.id, member = message.member }
      messages[#messages + 1] = message
    end
  end
  return messages
end

-- When the oldest message was enqueued, whoever holds it.
function Browse.oldestTime(queue)
  local oldest
  for _, lane in ipairs(queue.state.lanes) do
    local row = command("XRANGE", Lanes.key(queue, lane), "-", "+", "COUNT", "1")[1]
    oldest = row and math.min(oldest or math.huge, Refs.timeOf(row[1])) or oldest
  end
  return oldest
end

-- As `oldestTime`, for when a message last became ready or was delivered. Those that are waiting do not count.
function Browse.oldestActiveTime(queue)
  local oldest
  for _, lane in ipairs(queue.state.lanes) do
    local key, fresh = Lanes.key(queue, lane), lane.fresh > 0 and listLane(queue, lane, "fresh", 1)[1]
    oldest = fresh and math.min(oldest or math.huge, Refs.timeOf(fresh.id)) or oldest
    for _, row in ipairs(command("XPENDING", key, GROUP)[4] or {}) do
      local idleMs = row[1] ~= "waiting" and command("XPENDING", key, GROUP, "-", "+", "1", row[1])[1][3]
      oldest = idleMs and math.min(oldest or math.huge, Context.now - idleMs) or oldest
    end
  end
  return oldest
end

function Browse.oldestReadyTime(queue)
  local oldest
  for _, lane in ipairs(queue.state.lanes) do
    for holder, count in pairs({ returned = lane.returned, blocked = queue.state.blocked, fresh = lane.fresh }) do
      local message = count > 0 and listLane(queue, lane, holder, 1)[1]
      oldest = message and math.min(oldest or math.huge, Refs.timeOf(message.id)) or oldest
    end
  end
  return oldest
end

return Browse
