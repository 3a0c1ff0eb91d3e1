-- Keeps track of the members of a queue's packs, which let a burst be stored, delivered and acked as one entry.
--
-- Packs sit among the other entries of a main lane. One that has been read is open: it is pending under the reserved
-- consumer "packs" until its last member is gone. Only the newest open pack, `lane.head`, can have unread members.
-- The hash `packs` has, by ref, a record { unread, runs } for each pack that has been touched. A run is one delivery of
-- some members: { subscription id, members still unacked, time }.
--
-- Anything but an ack needs an entry for each message. The pack is then unpacked into the loose lane, and its members
-- are ordinary messages from there on, under the refs that they always had. A stream takes ids only in order, so older
-- open packs are unpacked first.
local Budget = require("budget")
local Keys = require("keys")
local Lanes = require("lanes")
local Pack = require("pack")
local now = require("clock")

local Packs = {}

local GROUP = Lanes.GROUP
local band, bnot = bit.band, bit.bnot
-- Bounds the work of unpacking them all.
local MOST_OPEN = 96
local CHORES_PER_PACK = 8

-- The queue's records that this call knows, by ref, among them those of `refs`. A pack that has none is false.
local function load(queue, refs)
  local records, unknown = queue.packRecords or {}, {}
  queue.packRecords = records
  for _, ref in ipairs(refs) do
    unknown[#unknown + 1] = records[ref] == nil and ref or nil
  end
  if #unknown > 0 then
    for index, packed in ipairs(redis.call("HMGET", Keys.part(queue, "packs"), unpack(unknown))) do
      records[unknown[index]] = packed and cmsgpack.unpack(packed)
    end
  end
  return records
end

function Packs.record(queue, lane, id, pack)
  local ref = Lanes.ref(lane, id)
  return load(queue, { ref })[ref] or { unread = Pack.mask(0, Pack.count(pack)), runs = {} }
end

-- Written, with all others, when the queue is saved.
local function save(queue, ref, record)
  queue.unsavedPacks = queue.unsavedPacks or {}
  queue.packRecords[ref], queue.unsavedPacks[ref] = record, record
end

local function forget(queue, refs)
  redis.call("HDEL", Keys.part(queue, "packs"), unpack(refs))
  for _, ref in ipairs(refs) do
    save(queue, ref, nil)
  end
  queue.lastPackRef = nil
end

local function refsOf(lane, ids)
  local refs = {}
  for index, id in ipairs(ids) do
    refs[index] = Lanes.ref(lane, id)
  end
  return refs
end

function Packs.read(queue, lane, id)
  local ref = Lanes.ref(lane, id)
  if queue.lastPackRef ~= ref then
    local entry = redis.call("XRANGE", Lanes.key(queue, lane), id, id)[1]
    queue.lastPackRef, queue.lastPack = ref, entry and Pack.is(entry[2][2]) and entry[2][2] or nil
  end
  return queue.lastPack
end

local function close(queue, lane, ids)
  forget(queue, refsOf(lane, ids))
  Lanes.acknowledge(queue, lane, ids)
  lane.open = lane.open - #ids
end

local function countOut(lane, count)
  lane.fresh, lane.packed = lane.fresh - count, lane.packed - count
end

local function unpackOne(queue, lane, id, onHeld)
  local pack = Packs.read(queue, lane, id)
  local record, loose = Packs.record(queue, lane, id, pack), Lanes.openLoose(queue, lane)
  local key = Lanes.key(queue, loose)
  Budget.chores = Budget.chores - CHORES_PER_PACK
  local function add(mask, holder)
    local ids = {}
    for index, member in ipairs(Pack.members(mask)) do
      local envelope = Pack.slice(pack, member, 1)
      ids[index] = redis.call("XADD", key, Lanes.memberId(id, member), "m", envelope)
      if holder and onHeld then
        onHeld(loose, ids[index], envelope, holder)
      end
    end
    return ids
  end
  for _, run in ipairs(record.runs) do
    local ids = add(run[2], run[1])
    loose.cursor = ids[#ids]
    Lanes.claim(queue, loose, run[1], ids, { "FORCE", "RETRYCOUNT", "1", "TIME", run[3], "LASTID", loose.cursor })
  end
  local unread = #add(record.unread)
  countOut(lane, unread)
  loose.fresh = loose.fresh + unread
  if lane.head == id then
    lane.head = nil
  end
end

-- Unpacks a lane's open packs: all of them, or the oldest `count` up to the id `last`.
-- `onHeld` gets the new lane, id, envelope and holder of each member that a subscription holds.
function Packs.unpack(queue, lane, last, count, onHeld)
  local ids = {}
  local open = redis.call("XPENDING", Lanes.key(queue, lane), GROUP, "-", last or "+", count or lane.open, "packs")
  for index, pending in ipairs(open) do
    ids[index] = pending[1]
    unpackOne(queue, lane, pending[1], onHeld)
  end
  if #ids > 0 then
    close(queue, lane, ids)
  end
end

function Packs.unpackAll(queue)
  -- A copy, since unpacking may add lanes.
  for _, lane in ipairs({ unpack(queue.state.lanes) }) do
    if lane.open > 0 then
      Packs.unpack(queue, lane)
    end
  end
end

-- For packs that have just been read from the group.
function Packs.open(queue, lane, ids)
  load(queue, refsOf(lane, ids))
  lane.open = lane.open + #ids
end

-- For the lane in which packs have just been opened.
function Packs.limitOpen(queue, lane)
  local excess = -MOST_OPEN
  for _, each in ipairs(queue.state.lanes) do
    excess = excess + each.open
  end
  if excess > 0 then
    Packs.unpack(queue, lane, nil, excess)
  end
end

-- Gives the subscription up to `wanted` of an open pack's next members. Returns the first of them, and their count.
function Packs.take(queue, lane, id, pack, subscription, wanted)
  local record = Packs.record(queue, lane, id, pack)
  local first, count = 0, Pack.count(pack)
  if wanted < count or record.unread ~= Pack.mask(0, count) then
    first, count = Pack.lowest(record.unread), 1
    while count < wanted and Pack.has(record.unread, first + count) do
      count = count + 1
    end
  end
  local mask = Pack.mask(first, count)
  record.unread = record.unread - mask
  table.insert(record.runs, { subscription.id, mask, now })
  save(queue, Lanes.ref(lane, id), record)
  countOut(lane, count)
  lane.head = record.unread > 0 and id or nil
  return first, count
end

-- Removes members that have not been delivered.
function Packs.drop(queue, lane, id, mask)
  local record = Packs.record(queue, lane, id, Packs.read(queue, lane, id))
  local isOpen = lane.head == id
  record.unread = record.unread - mask
  lane.packed = lane.packed - #Pack.members(mask)
  if isOpen and record.unread == 0 then
    lane.head = nil
  end
  if record.unread > 0 or #record.runs > 0 then
    save(queue, Lanes.ref(lane, id), record)
  elseif isOpen then
    close(queue, lane, { id })
  else
    forget(queue, { Lanes.ref(lane, id) })
    redis.call("XDEL", Lanes.key(queue, lane), id)
  end
end

-- Acks members, given as { refs, masks } with each pack named once. Those of a pack that has been unpacked meanwhile
-- are added to `looseRefs` for the caller to ack.
function Packs.acknowledge(queue, acks, looseRefs)
  local finished, records = {}, load(queue, acks.refs)
  for index, ref in ipairs(acks.refs) do
    local record, mask = records[ref], acks.masks[index]
    if record then
      local runs = {}
      for _, run in ipairs(record.runs) do
        run[2] = band(run[2], bnot(mask))
        runs[#runs + 1] = run[2] > 0 and run or nil
      end
      record.runs = runs
      if #runs == 0 and record.unread == 0 then
        finished[#finished + 1] = ref
      else
        save(queue, ref, record)
      end
    else
      local priority, id = Lanes.parse(ref)
      for _, member in ipairs(Pack.members(mask)) do
        looseRefs[#looseRefs + 1] = Lanes.memberRef(Lanes.find(queue, priority), id, member)
      end
    end
  end
  for lane, ids in pairs(Lanes.group(queue, finished)) do
    close(queue, lane, ids)
  end
end

return Packs
