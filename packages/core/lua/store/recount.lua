-- Counts what the streams really hold. They are the truth, and the counters in a queue's state only a summary.
local Bodies = require("store/bodies")
local Browse = require("store/browse")
local Budget = require("base/budget")
local Context = require("base/context")
local Envelope = require("base/envelope")
local Keys = require("base/keys")
local Lanes = require("store/lanes")
local Loose = require("store/loose")
local Pack = require("store/pack")
local Packs = require("store/packs")
local Refs = require("store/refs")
local command = require("base/command")
local scan = require("base/scan")

local Recount = {}

local GROUP = Lanes.GROUP
local ENTRIES_PER_PAGE = 32
local MOST_MEMBERS = Refs.IDS_PER_PACK - 1
-- Past any serial number that a lost write can have used.
local SERIAL_LEAP = 2 ^ 20

local function valueOf(fields, name)
  for index = 1, #fields, 2 do
    if fields[index] == name then
      return fields[index + 1]
    end
  end
end

local function groupCursor(key)
  local group = command("XINFO", "GROUPS", key)[1]
  return group and valueOf(group, "last-delivered-id")
end

local function lastId(key)
  return valueOf(command("XINFO", "STREAM", key), "last-generated-id")
end

-- The priorities whose streams exist, whatever the state says.
local function storedPriorities(queue)
  local priorities = {}
  for priority = 0, (queue.settings.maxPriority or 1) + Refs.LOOSE, Refs.LOOSE do
    if command("EXISTS", Lanes.key(queue, { priority = priority })) == 1 then
      priorities[#priorities + 1] = priority
    end
  end
  return priorities
end

-- The unread messages of an entry, and the bytes of their bodies.
local function unreadIn(queue, lane, id, entry)
  local _, _, bytes, count = Pack.measure(entry)
  local unread = Pack.is(entry) and Packs.record(queue, lane, id, entry).unread
  if unread and unread ~= Pack.mask(0, count) then
    bytes, count = 0, 0
    for _, member in ipairs(Pack.members(unread)) do
      bytes, count = bytes + Pack.bodyBytes(entry, member, 1), count + 1
    end
  end
  return count, bytes
end

-- Whether `count` messages can be in `entries` entries, of which `singles` are known not to be packs. Reading all of a
-- long backlog would hold Redis up, so that is only held to these bounds until it is short.
local function canHold(entries, singles, count)
  return count >= entries and count <= singles + (entries - singles) * MOST_MEMBERS
end

local function checkFresh(queue, lane, entries)
  local fresh = lane.fresh
  if lane.head then
    fresh = fresh - unreadIn(queue, lane, lane.head, Packs.read(queue, lane, lane.head))
  end
  if lane.packed == 0 or entries > ENTRIES_PER_PAGE then
    return canHold(entries, lane.packed == 0 and entries or lane.fresh - lane.packed, fresh)
  end
  local ids, contents = Lanes.columns(command("XRANGE", Lanes.key(queue, lane), "(" .. lane.cursor, "+"))
  for index, id in ipairs(ids) do
    fresh = fresh - unreadIn(queue, lane, id, contents[index])
  end
  return fresh == 0 and #ids == entries
end

-- Adds what each holder has in the lane to `held`, and names what disagrees.
local function checkLane(queue, lane, held)
  local key, own = Lanes.key(queue, lane), { returned = 0, packs = 0 }
  if groupCursor(key) ~= lane.cursor then
    return "the position of its consumer group"
  end
  local summary = command("XPENDING", key, GROUP)
  for _, row in ipairs(summary[4] or {}) do
    local counts = own[row[1]] and own or held
    counts[row[1]] = (counts[row[1]] or 0) + row[2]
  end
  if own.returned ~= lane.returned or own.packs ~= lane.open then
    return "its count of returned messages or open packs"
  end
  for _, pending in ipairs(command("XPENDING", key, GROUP, "-", "+", lane.open, "packs")) do
    for _, run in ipairs(Packs.record(queue, lane, pending[1], Packs.read(queue, lane, pending[1])).runs) do
      held[run[1]] = (held[run[1]] or 0) + #Pack.members(run[2])
    end
  end
  return not checkFresh(queue, lane, command("XLEN", key) - summary[1]) and "its count of ready messages" or nil
end

local function checkDelayed(queue)
  local entries, count = command("HLEN", Keys.part(queue, "delayed")), queue.state.delayed
  if entries > ENTRIES_PER_PAGE then
    count = canHold(entries, 0, count) and 0 or count + 1
  else
    for _, entry in ipairs(command("HVALS", Keys.part(queue, "delayed"))) do
      count = count - Pack.count(entry)
    end
  end
  return count == 0 and entries == command("ZCARD", Keys.part(queue, "delays"))
end

-- Names the first of the store's counters that is wrong. Otherwise returns nil, and how many messages each holder has.
function Recount.check(queue)
  local state, held = queue.state, {}
  if #storedPriorities(queue) ~= #state.lanes then
    return "its list of streams"
  end
  for _, lane in ipairs(state.lanes) do
    local mismatch = checkLane(queue, lane, held)
    if mismatch then
      return mismatch
    end
  end
  if not checkDelayed(queue) then
    return "its count of delayed messages"
  elseif command("SCARD", Keys.part(queue, "bodies")) ~= state.large then
    return "its count of large bodies"
  end
  return nil, held
end

-- Starts a rebuild: forgets the counters, and takes the lanes as they are.
function Recount.begin(queue)
  local state = queue.state
  state.lanes, state.delayed, state.serial = {}, 0, state.serial + SERIAL_LEAP
  Lanes.forgetAdded(queue)
  for _, priority in ipairs(storedPriorities(queue)) do
    local lane = Lanes.register(queue, priority)
    local key = Lanes.key(queue, lane)
    if not groupCursor(key) then
      command("XGROUP", "CREATE", key, GROUP, "0")
    end
    lane.cursor, state.clock = groupCursor(key), math.max(state.clock, Refs.timeOf(lastId(key)))
  end
end

-- A message without its large body was moved on, or was never stored whole and so never confirmed.
local function isWhole(queue, ref, envelope)
  if not Envelope.isExternal(envelope) then
    return true
  end
  command("PERSIST", Bodies.key(queue, ref))
  command("SADD", Keys.part(queue, "bodies"), ref)
  return command("EXISTS", Bodies.key(queue, ref)) == 1
end

-- Unpacking changes the counters of lanes that are still to be counted.
local function salvage(queue, lane, id)
  local loose = Loose.open(queue, lane)
  local fresh, packed = lane.fresh, lane.packed
  Packs.salvage(queue, lane, id, lastId(Lanes.key(queue, loose)))
  lane.fresh, lane.packed, lane.open, loose.fresh = fresh, packed, 0, 0
end

-- Counts one entry, and returns it if it is a single message. One that was read and is not pending has no holder.
local function countEntry(queue, lane, id, entry, pending)
  local isRead = pending or not Refs.isAfter(id, lane.cursor)
  if Pack.is(entry) then
    Budget.spend(entry)
    if isRead then
      return salvage(queue, lane, id)
    end
    local count, bytes = unreadIn(queue, lane, id, entry)
    lane.fresh, lane.packed, queue.state.readyBytes =
      lane.fresh + count, lane.packed + count, queue.state.readyBytes + bytes
  elseif isWhole(queue, Refs.of(lane, id), entry) then
    local holder = pending and pending[2] or not isRead and "fresh" or nil
    if holder == "fresh" or holder == "returned" then
      lane[holder] = lane[holder] + 1
    end
    return Browse.describe(lane, id, entry, holder, pending and Lanes.marksOf(pending) or 0)
  else
    Lanes.acknowledge(queue, lane, { id })
  end
end

-- From the lowest priority up, so that a main lane is unpacked before its loose lane is counted.
local function laneAt(queue, cursor)
  local found
  for _, lane in ipairs(queue.state.lanes) do
    found = lane.priority >= cursor.priority and lane or found
  end
  return found
end

-- Counts the next page of entries. Returns the single messages among them, for the queue to count as well, and the
-- cursor to go on from if there are more. The bytes of those that stay packed are added to the state here.
function Recount.page(queue, cursor)
  cursor = cursor or { priority = 0 }
  local lane = laneAt(queue, cursor)
  if not lane then
    return {}
  end
  local key, first = Lanes.key(queue, lane), cursor.after and "(" .. cursor.after or "-"
  local ids, entries = Lanes.columns(command("XRANGE", key, first, "+", "COUNT", ENTRIES_PER_PAGE))
  local last = ids[ENTRIES_PER_PAGE]
  local pendingById, messages = {}, {}
  for _, pending in ipairs(command("XPENDING", key, GROUP, first, last or "+", 2 ^ 31)) do
    pendingById[pending[1]] = pending
  end
  for index, id in ipairs(ids) do
    messages[#messages + 1] = countEntry(queue, lane, id, entries[index], pendingById[id]) or nil
    pendingById[id] = nil
  end
  for id in pairs(pendingById) do
    command("XACK", key, GROUP, id)
  end
  return messages, last and { priority = lane.priority, after = last } or { priority = lane.priority + Refs.LOOSE }
end

local function pruneRecords(queue, cursor)
  return scan("HSCAN", Keys.part(queue, "packs"), cursor, function(ref)
    local priority, id = Refs.parse(ref)
    if #command("XRANGE", Lanes.key(queue, { priority = priority }), id, id) == 0 then
      command("HDEL", Keys.part(queue, "packs"), ref)
    end
  end)
end

local function scheduleDelayed(queue, cursor)
  return scan("HSCAN", Keys.part(queue, "delayed"), cursor, function(ref, entry)
    if isWhole(queue, ref, entry) then
      command("ZADD", Keys.part(queue, "delays"), "NX", Context.now + Envelope.delay(Pack.lead(entry)), ref)
    else
      command("HDEL", Keys.part(queue, "delayed"), ref)
    end
  end)
end

-- By rank, since a scan may name an entry twice.
local function countDelayed(queue, rank)
  rank = rank or 0
  local refs = command("ZRANGE", Keys.part(queue, "delays"), rank, rank + ENTRIES_PER_PAGE - 1)
  for _, ref in ipairs(refs) do
    local entry = command("HGET", Keys.part(queue, "delayed"), ref)
    Budget.spend(entry or "")
    if entry then
      queue.state.delayed, rank = queue.state.delayed + Pack.count(entry), rank + 1
    else
      command("ZREM", Keys.part(queue, "delays"), ref)
    end
  end
  return refs[1] and rank
end

local function pruneBodies(queue, cursor)
  cursor = scan("SSCAN", Keys.part(queue, "bodies"), cursor, function(ref)
    local isUsed = Refs.serialOf(ref) and command("HEXISTS", Keys.part(queue, "delayed"), ref) == 1
    if not isUsed and not Browse.find(queue, { ref }, true)[1] then
      Bodies.delete(queue, { ref })
    end
  end)
  queue.state.large = command("SCARD", Keys.part(queue, "bodies"))
  return cursor
end

-- What ends a rebuild. Each takes the cursor that it returned last, and returns none when it is done.
Recount.lastSteps = { pruneRecords, scheduleDelayed, countDelayed, pruneBodies }

return Recount
