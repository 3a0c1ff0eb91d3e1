-- Finds and lists single messages, wherever they are kept.
--
-- A message is { lane, id, ref, envelope, size, ttl, holder, marks }, and for a member of a pack also `member`, with
-- `lane` and `id` the pack's. Its holder is one of:
--   "fresh"     never read
--   "returned"  pending under a reserved consumer and served first, oldest first
--   "blocked"   waiting for its ordering key
--   "waiting"   sitting out a retry delay
--   otherwise   the id of the subscription that it was delivered to
-- Marks live in the pending entry's delivery count, doubled so that the claim of a redelivery leaves them alone:
-- 1 for redelivered, 2 if its last consumer died, and 4 for each failed attempt.
local Budget = require("budget")
local Envelope = require("envelope")
local Lanes = require("lanes")
local Pack = require("pack")
local Packs = require("packs")

local Browse = {}

local GROUP = Lanes.GROUP

function Browse.marksOf(pending)
  return math.floor(pending[4] / 2)
end

local function describe(lane, id, envelope, holder, marks, ref)
  local flags, _, size = Envelope.header(envelope)
  Budget.spend(envelope)
  return {
    lane = lane,
    id = id,
    ref = ref or Lanes.ref(lane, id),
    envelope = envelope,
    size = size,
    ttl = flags ~= 0 and Envelope.ttl(envelope) or nil,
    holder = holder,
    marks = marks,
  }
end

local function describeMember(lane, id, pack, member, holder, ref)
  local envelope = Pack.slice(pack, member, 1)
  local message = describe(lane, id, envelope, holder, 0, ref or Lanes.memberRef(lane, id, member))
  message.member = member
  return message
end

local function findMember(queue, main, id, ref)
  local packId, member = Lanes.packOf(id)
  local pack = Packs.read(queue, main, packId)
  local holder = pack and Packs.holderOf(Packs.record(queue, main, packId, pack), member)
  return holder and describeMember(main, packId, pack, member, holder, ref)
end

local function findEntry(queue, lane, id, ref, holder)
  local key = Lanes.key(queue, lane)
  local entry = redis.call("XRANGE", key, id, id)[1]
  if not entry or Pack.is(entry[2][2]) then
    return nil
  elseif holder then
    return describe(lane, id, entry[2][2], holder, nil, ref)
  end
  local pending = redis.call("XPENDING", key, GROUP, id, id, "1")[1]
  return describe(lane, id, entry[2][2], pending and pending[2] or "fresh", pending and Browse.marksOf(pending) or 0)
end

-- The messages that exist among `refs`, in order. A caller that knows them to be entries of one `holder` saves two
-- lookups for each, and gets no marks.
function Browse.find(queue, refs, holder)
  local messages = {}
  for _, ref in ipairs(refs) do
    local priority, id = Lanes.parse(ref)
    local lane, main = Lanes.find(queue, priority), not holder and Lanes.mainOf(queue, priority)
    local message = main and findMember(queue, main, id, ref) or lane and findEntry(queue, lane, id, ref, holder)
    messages[#messages + 1] = message or nil
  end
  return messages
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
        messages[#messages + 1] = describe(lane, id, pack, "fresh", 0)
      else
        for _, member in ipairs(Pack.members(Packs.record(queue, lane, id, pack).unread)) do
          if #messages < count and not (after and after.id == id and member <= after.member) then
            messages[#messages + 1] = describeMember(lane, id, pack, member, "fresh")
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
    local id = pending[1]
    messages[index] = describe(lane, id, redis.call("XRANGE", key, id, id)[1][2][2], holder, Browse.marksOf(pending))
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
