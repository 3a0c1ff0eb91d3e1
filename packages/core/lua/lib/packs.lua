-- Keeps track of the members of a queue's packs, which let a burst be stored, delivered and acked as one entry.
--
-- Packs sit among the other entries of a main lane. One that has been read is open: it is pending under the reserved
-- consumer "packs" until its last member is gone. Only the newest open pack, `lane.head`, can have unread members.
-- The hash `packs` has, by ref, a record { unread, runs } for each pack that has been touched. A run is one delivery of
-- some members: { subscription id, members still unacked, time }.
--
-- A member that is handed back needs an entry of its own. Its pack is then unpacked into the loose lane, and the
-- members are ordinary messages from there on, under the refs that they always had. A stream takes ids only in order,
-- so older open packs are unpacked first.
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

-- What this call has read, by ref, with false for what does not exist. `unsaved` is written when the queue is.
local function known(queue)
  queue.knownPacks = queue.knownPacks or { packs = {}, records = {}, unsaved = {} }
  return queue.knownPacks
end

-- The known records, among them those of `refs`.
local function load(queue, refs)
  local records, unknown = known(queue).records, {}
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
  return known(queue).records[ref]
    or load(queue, { ref })[ref]
    or { unread = Pack.mask(0, Pack.count(pack)), runs = {} }
end

local function save(queue, ref, record)
  local cache = known(queue)
  cache.records[ref], cache.unsaved[ref] = record, record
end

local function forget(queue, refs)
  redis.call("HDEL", Keys.part(queue, "packs"), unpack(refs))
  local cache = known(queue)
  for _, ref in ipairs(refs) do
    cache.packs[ref], cache.records[ref], cache.unsaved[ref] = false, false, nil
  end
end

local function refsOf(lane, ids)
  local refs = {}
  for index, id in ipairs(ids) do
    refs[index] = Lanes.ref(lane, id)
  end
  return refs
end

function Packs.read(queue, lane, id)
  local ref, packs = Lanes.ref(lane, id), known(queue).packs
  if packs[ref] == nil then
    local entry = redis.call("XRANGE", Lanes.key(queue, lane), id, id)[1]
    packs[ref] = entry and Pack.is(entry[2][2]) and entry[2][2] or false
  end
  return packs[ref]
end

-- "fresh", a subscription's id, or nil for a member that is gone.
function Packs.holderOf(record, member)
  for _, run in ipairs(record.runs) do
    if Pack.has(run[2], member) then
      return run[1]
    end
  end
  return Pack.has(record.unread, member) and "fresh" or nil
end

local function close(queue, lane, ids)
  forget(queue, refsOf(lane, ids))
  Lanes.acknowledge(queue, lane, ids)
  lane.open = lane.open - #ids
end

local function countOut(lane, count)
  lane.fresh, lane.packed = lane.fresh - count, lane.packed - count
end

local function unpackOne(queue, lane, id, unclaimed)
  local pack = Packs.read(queue, lane, id)
  local record, loose = Packs.record(queue, lane, id, pack), Lanes.openLoose(queue, lane)
  local key = Lanes.key(queue, loose)
  Budget.chores = Budget.chores - CHORES_PER_PACK
  local function add(member)
    return redis.call("XADD", key, Lanes.memberId(id, member), "m", Pack.slice(pack, member, 1))
  end
  for _, run in ipairs(record.runs) do
    local ids = {}
    for _, member in ipairs(Pack.members(run[2])) do
      loose.cursor = add(member)
      ids[#ids + 1] = not Pack.has(unclaimed, member) and loose.cursor or nil
    end
    if #ids > 0 then
      Lanes.claim(queue, loose, run[1], ids, { "FORCE", "RETRYCOUNT", "1", "TIME", run[3], "LASTID", loose.cursor })
    end
  end
  for _, member in ipairs(Pack.members(record.unread)) do
    add(member)
    countOut(lane, 1)
    loose.fresh = loose.fresh + 1
  end
  if lane.head == id then
    lane.head = nil
  end
end

-- Unpacks a lane's open packs: all of them, or the oldest `count` up to the id `last`.
-- `unclaimed` has, by pack id, a mask of held members that the caller will make pending under another holder.
function Packs.unpack(queue, lane, last, count, unclaimed)
  local ids = {}
  local open = redis.call("XPENDING", Lanes.key(queue, lane), GROUP, "-", last or "+", count or lane.open, "packs")
  for index, pending in ipairs(open) do
    ids[index] = pending[1]
    unpackOne(queue, lane, pending[1], unclaimed and unclaimed[pending[1]] or 0)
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

-- Takes members out of a record. Says whether that leaves none.
local function strike(record, mask)
  local runs = {}
  for _, run in ipairs(record.runs) do
    run[2] = band(run[2], bnot(mask))
    runs[#runs + 1] = run[2] > 0 and run or nil
  end
  record.runs, record.unread = runs, band(record.unread, bnot(mask))
  return #runs == 0 and record.unread == 0
end

-- Removes members, held or unread, given as masks by pack id.
function Packs.remove(queue, lane, masks)
  local finished = {}
  for id, mask in pairs(masks) do
    local ref = Lanes.ref(lane, id)
    local record = Packs.record(queue, lane, id, Packs.read(queue, lane, id))
    local isOpen = lane.head == id or #record.runs > 0
    lane.packed = lane.packed - #Pack.members(band(record.unread, mask))
    if not strike(record, mask) then
      save(queue, ref, record)
    elseif isOpen then
      finished[#finished + 1] = id
    else
      forget(queue, { ref })
      redis.call("XDEL", Lanes.key(queue, lane), id)
    end
    if lane.head == id and record.unread == 0 then
      lane.head = nil
    end
  end
  if #finished > 0 then
    close(queue, lane, finished)
  end
end

-- Acks members, given as { refs, masks } with each pack named once. Those of a pack that has been unpacked meanwhile
-- are added to `looseRefs` for the caller to ack.
function Packs.acknowledge(queue, acks, looseRefs)
  local finished, records = {}, load(queue, acks.refs)
  for index, ref in ipairs(acks.refs) do
    local record, mask = records[ref], acks.masks[index]
    if not record then
      local priority, id = Lanes.parse(ref)
      for _, member in ipairs(Pack.members(mask)) do
        looseRefs[#looseRefs + 1] = Lanes.memberRef(Lanes.find(queue, priority), id, member)
      end
    elseif strike(record, mask) then
      finished[#finished + 1] = ref
    else
      save(queue, ref, record)
    end
  end
  for lane, ids in pairs(Lanes.group(queue, finished)) do
    close(queue, lane, ids)
  end
end

return Packs
