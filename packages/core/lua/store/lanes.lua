-- A lane is one stream with one consumer group. A queue has a main lane for each priority that it has seen, and
-- beside that a loose lane for the members of its unpacked packs.
--
-- Its record counts the `fresh` messages, which were never read, and the `returned` ones. `cursor` is the group's last
-- delivered id. `packed`, `open` and `head` belong to packs.lua.
local Keys = require("base/keys")
local Refs = require("store/refs")
local command = require("base/command")

local Lanes = { GROUP = "g" }

local GROUP = Lanes.GROUP
local MOST_DELETED_SINGLY = 8

function Lanes.key(queue, lane)
  return Keys.part(queue, Refs.laneName(lane.priority))
end

function Lanes.find(queue, priority)
  local lanes = queue.state.lanes
  for index = 1, #lanes do
    if lanes[index].priority == priority then
      return lanes[index]
    end
  end
end

-- Adds an empty record, keeping the list in order of falling priority.
function Lanes.register(queue, priority)
  local lane = { priority = priority, fresh = 0, returned = 0, cursor = "0-0", packed = 0, open = 0 }
  table.insert(queue.state.lanes, lane)
  table.sort(queue.state.lanes, function(one, other)
    return one.priority > other.priority
  end)
  return lane
end

function Lanes.open(queue, priority)
  local lane = Lanes.find(queue, priority)
  if not lane then
    lane = Lanes.register(queue, priority)
    command("XGROUP", "CREATE", Lanes.key(queue, lane), GROUP, "0", "MKSTREAM")
  end
  return lane
end

local function claim(key, holder, ids, ...)
  if #ids == 1 then
    return command("XCLAIM", key, GROUP, holder, "0", ids[1], ...)
  end
  local arguments = { unpack(ids) }
  for index, option in ipairs({ ... }) do
    arguments[#ids + index] = option
  end
  return command("XCLAIM", key, GROUP, holder, "0", unpack(arguments))
end

-- Makes entries the holder's. Their delivery counts hold their marks, doubled so that the claim of a redelivery, which
-- adds 1, leaves those alone. Without `count` the entries must be pending already, and keep theirs.
function Lanes.claim(queue, lane, holder, ids, count, time)
  local key = Lanes.key(queue, lane)
  if not count then
    claim(key, holder, ids, "JUSTID")
  elseif time then
    claim(key, holder, ids, "JUSTID", "FORCE", "RETRYCOUNT", count, "LASTID", lane.cursor, "TIME", time)
  else
    claim(key, holder, ids, "JUSTID", "FORCE", "RETRYCOUNT", count, "LASTID", lane.cursor)
  end
end

-- Of a row of the pending list.
function Lanes.marksOf(pending)
  return math.floor(pending[4] / 2)
end

-- Reading an entry back would have Lua hash all its bytes again. So what a call adds to a lane with nothing unread is
-- kept at hand, in `queue.added`. This must come before `lane.fresh` counts the entry.
function Lanes.add(queue, lane, idPattern, entry)
  local id = command("XADD", Lanes.key(queue, lane), idPattern, "m", entry)
  local added = queue.added[lane]
  if added then
    added[#added + 1] = id
    added[#added + 1] = entry
  elseif lane.fresh == 0 then
    queue.added[lane] = { id, entry, taken = 0 }
  end
  return id
end

-- For a caller that may remove unread entries.
function Lanes.forgetAdded(queue)
  queue.added = {}
end

-- The ids and the contents of what XREADGROUP, XCLAIM or XRANGE returned.
function Lanes.columns(rows)
  local ids, entries = {}, {}
  for index = 1, #rows do
    ids[index], entries[index] = rows[index][1], rows[index][2][2]
  end
  return ids, entries
end

-- Gives the holder up to `count` unread entries, of which there must be one. Returns their ids and their contents.
function Lanes.read(queue, lane, holder, count)
  local added = queue.added[lane]
  if not added then
    local reply = command("XREADGROUP", "GROUP", GROUP, holder, "COUNT", count, "STREAMS", Lanes.key(queue, lane), ">")
    local ids, entries = Lanes.columns(assert(reply, "a stream has fewer entries than its queue counts")[1][2])
    lane.cursor = ids[#ids]
    return ids, entries
  end
  local taken = added.taken
  local ids, entries = { added[taken + 1] }, { added[taken + 2] }
  for index = 1, math.min(count, (#added - taken) / 2) do
    ids[index], entries[index], taken = added[taken + 1], added[taken + 2], taken + 2
  end
  added.taken, lane.cursor = taken, ids[#ids]
  Lanes.claim(queue, lane, holder, ids, "1")
  return ids, entries
end

-- Deletes entries that have been read. Many are usually the oldest in the stream, where one trim does for all of them.
function Lanes.acknowledge(queue, lane, ids)
  local key = Lanes.key(queue, lane)
  command("XACK", key, GROUP, unpack(ids))
  if #ids > MOST_DELETED_SINGLY then
    local oldest = command("XPENDING", key, GROUP, "-", "+", "1")[1]
    if command("XTRIM", key, "MINID", oldest and oldest[1] or Refs.successor(lane.cursor)) >= #ids then
      return
    end
  end
  command("XDEL", key, unpack(ids))
end

-- Groups refs by lane, as entry ids.
function Lanes.group(queue, refs)
  local idsByLane, idsByPriority = {}, {}
  for index = 1, #refs do
    local priority, id = 0, refs[index]
    if string.find(id, "@", 1, true) then
      priority, id = Refs.parse(id)
    end
    local ids = idsByPriority[priority]
    if not ids then
      ids = {}
      idsByPriority[priority], idsByLane[Lanes.find(queue, priority)] = ids, ids
    end
    ids[#ids + 1] = id
  end
  return idsByLane
end

return Lanes
