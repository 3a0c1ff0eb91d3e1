-- A lane is one stream with one consumer group; a queue has a main lane for each priority that it has seen, and
-- beside that a loose lane for the members of its unpacked packs (see packs.lua).
--
-- A message is named by its ref: the entry id, followed by "@<priority>" above priority 0. The id's time is when the
-- message was enqueued. A pack's member has the id that it would get in the loose lane, and "@p" or "@<priority>p".
local Keys = require("keys")

local Lanes = { GROUP = "g", IDS_PER_PACK = 32 }

local GROUP, IDS_PER_PACK = Lanes.GROUP, Lanes.IDS_PER_PACK
-- Added to the priority, so that a loose lane sorts just ahead of its main lane, whose unread entries are all newer.
local LOOSE = 0.5

local function isLoose(priority)
  return priority % 1 == LOOSE
end

local names = { [0] = "0", [LOOSE] = "p" }

local function nameOf(priority)
  names[priority] = names[priority] or string.format(isLoose(priority) and "%dp" or "%d", priority)
  return names[priority]
end

function Lanes.key(queue, lane)
  return Keys.part(queue, nameOf(lane.priority))
end

function Lanes.find(queue, priority)
  for _, lane in ipairs(queue.state.lanes) do
    if lane.priority == priority then
      return lane
    end
  end
end

-- Finds or creates the lane, keeping the list in order of falling priority.
function Lanes.open(queue, priority)
  local lane = Lanes.find(queue, priority)
  if not lane then
    -- `packed` counts those of the fresh messages that are in packs, and `open` the packs that have been read.
    lane = { priority = priority, fresh = 0, returned = 0, cursor = "0-0", packed = 0, open = 0 }
    table.insert(queue.state.lanes, lane)
    table.sort(queue.state.lanes, function(one, other)
      return one.priority > other.priority
    end)
    redis.call("XGROUP", "CREATE", Lanes.key(queue, lane), GROUP, "0", "MKSTREAM")
  end
  return lane
end

function Lanes.openLoose(queue, main)
  return Lanes.open(queue, main.priority + LOOSE)
end

-- The main lane of a loose lane's priority, or false for any other priority.
function Lanes.mainOf(queue, priority)
  return isLoose(priority) and Lanes.find(queue, priority - LOOSE)
end

function Lanes.ref(lane, id)
  return lane.priority == 0 and id or id .. "@" .. nameOf(lane.priority)
end

-- Returns the ref's priority and entry id.
function Lanes.parse(ref)
  local id, priority, loose = string.match(ref, "^([^@]*)@?(%d*)(p?)$")
  return (tonumber(priority) or 0) + #loose * LOOSE, id
end

function Lanes.timeOf(id)
  return tonumber(string.match(id, "^%d+"))
end

local function split(id)
  local time, sequence = string.match(id, "(%d+)-(%d+)")
  return time, tonumber(sequence)
end

function Lanes.later(id, otherId)
  local time, sequence = split(id)
  local otherTime, otherSequence = split(otherId)
  local ahead = time == otherTime and sequence - otherSequence or time - otherTime
  return ahead > 0 and id or otherId
end

function Lanes.memberId(packId, member)
  local time, sequence = split(packId)
  return string.format("%s-%d", time, sequence * IDS_PER_PACK + member)
end

function Lanes.memberRef(main, packId, member)
  return Lanes.memberId(packId, member) .. "@" .. nameOf(main.priority + LOOSE)
end

-- The inverse of `memberId`.
function Lanes.packOf(memberId)
  local time, sequence = split(memberId)
  return string.format("%s-%d", time, sequence / IDS_PER_PACK), sequence % IDS_PER_PACK
end

local function oldestPending(queue, lane, holder, last)
  local pending = redis.call("XPENDING", Lanes.key(queue, lane), GROUP, "-", last or "+", "1", holder)[1]
  return pending and pending[1]
end

-- The lane that has the holder's next messages of `lane`'s priority, and the id, if any, at which to stop taking them.
-- A loose lane and its main lane share one order.
function Lanes.nextPending(queue, lane, holder)
  local main = Lanes.mainOf(queue, lane.priority)
  local mainId = main and oldestPending(queue, main, holder)
  if not mainId then
    return lane
  end
  local looseId = oldestPending(queue, lane, holder)
  local packId = looseId and Lanes.packOf(looseId)
  if not packId or oldestPending(queue, main, holder, packId) then
    return main, packId
  end
  return lane, Lanes.memberId(mainId, 0)
end

-- As `nextPending` for returned messages, or nil if there are none.
function Lanes.nextReturned(queue, lane)
  local main = Lanes.mainOf(queue, lane.priority)
  if main and main.returned > 0 then
    return Lanes.nextPending(queue, lane, "returned")
  end
  return lane.returned > 0 and lane or nil
end

-- Makes pending entries the holder's, and leaves their delivery counts alone unless `options` sets them.
function Lanes.claim(queue, lane, holder, ids, options)
  local arguments = { unpack(ids) }
  for index, option in ipairs({ "JUSTID", unpack(options or {}) }) do
    arguments[#ids + index] = option
  end
  redis.call("XCLAIM", Lanes.key(queue, lane), GROUP, holder, "0", unpack(arguments))
end

-- Reading back a pack would have Lua hash all its bytes again. So when a call adds one to a lane with nothing unread,
-- it keeps that entry and those that follow at hand, in `queue.added`. This must come before `lane.fresh` counts it.
function Lanes.noteAdded(queue, lane, id, envelope, isPack)
  local added = queue.added and queue.added[lane]
  if not added and isPack and lane.fresh == 0 then
    added, queue.added = {}, queue.added or {}
    queue.added[lane] = added
  end
  if added then
    added[#added + 1] = { id, { "m", envelope } }
  end
end

-- For a caller that may remove unread entries.
function Lanes.forgetAdded(queue)
  queue.added = nil
end

local function takeAdded(queue, lane, holder, count)
  local added, entries, ids = queue.added[lane], {}, {}
  for index = 1, math.min(count, #added) do
    entries[index] = table.remove(added, 1)
    ids[index] = entries[index][1]
  end
  Lanes.claim(queue, lane, holder, ids, { "FORCE", "RETRYCOUNT", "1", "LASTID", ids[#ids] })
  return entries
end

-- Gives the holder up to `count` unread entries, of which there must be one.
function Lanes.read(queue, lane, holder, count)
  local entries = queue.added and queue.added[lane] and takeAdded(queue, lane, holder, count)
    or redis.call("XREADGROUP", "GROUP", GROUP, holder, "COUNT", count, "STREAMS", Lanes.key(queue, lane), ">")[1][2]
  lane.cursor = entries[#entries][1]
  return entries
end

-- Deletes delivered entries. They are usually the oldest in the stream, where one trim does for all of them.
function Lanes.acknowledge(queue, lane, ids)
  local key = Lanes.key(queue, lane)
  redis.call("XACK", key, GROUP, unpack(ids))
  local floor = redis.call("XPENDING", key, GROUP, "-", "+", "1")[1]
  if floor then
    floor = floor[1]
  else
    local time, sequence = split(lane.cursor)
    floor = string.format("%s-%d", time, sequence + 1)
  end
  if redis.call("XTRIM", key, "MINID", floor) < #ids then
    redis.call("XDEL", key, unpack(ids))
  end
end

-- Groups refs by lane, as entry ids.
function Lanes.group(queue, refs)
  local idsByLane, idsBySuffix = {}, {}
  for _, ref in ipairs(refs) do
    local id, suffix = string.match(ref, "^([^@]*)(.*)$")
    local ids = idsBySuffix[suffix]
    if not ids then
      ids = {}
      idsBySuffix[suffix], idsByLane[Lanes.find(queue, (Lanes.parse(ref)))] = ids, ids
    end
    ids[#ids + 1] = id
  end
  return idsByLane
end

return Lanes
