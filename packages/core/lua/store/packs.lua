-- Keeps track of the members of a queue's packs, which let a burst be stored, delivered and acked as one entry.
--
-- Packs sit among the other entries of a main lane. One that has been read is open: it is pending under the reserved
-- consumer "packs" until its last member is gone. Only the newest open pack, `lane.head`, can have unread members.
-- `lane.open` counts the open packs, and `lane.packed` the fresh messages that are in packs.
-- The hash `packs` has, by ref, a record { unread, runs } for each pack that has been touched. A run is one delivery of
-- some members: { subscription id, members still unacked, time }.
--
-- A member that is handed back needs an entry of its own. Its pack is then unpacked into the loose lane, and the
-- members are ordinary messages from there on, under the refs that they always had. A stream takes ids only in order,
-- so older open packs are unpacked first.
local Budget = require("base/budget")
local Context = require("base/context")
local Keys = require("base/keys")
local Lanes = require("store/lanes")
local Loose = require("store/loose")
local Pack = require("store/pack")
local Refs = require("store/refs")
local command = require("base/command")

local Packs = {}

local GROUP = Lanes.GROUP
local band, bnot = bit.band, bit.bnot
-- Bounds the work of unpacking them all.
local MOST_OPEN = 96
local STEPS_PER_PACK = 8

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
    for index, packed in ipairs(command("HMGET", Keys.part(queue, "packs"), unpack(unknown))) do
      records[unknown[index]] = packed and cmsgpack.unpack(packed)
    end
  end
  return records
end

function Packs.record(queue, lane, id, pack)
  local ref = Refs.of(lane, id)
  return known(queue).records[ref]
    or load(queue, { ref })[ref]
    or { unread = Pack.mask(0, Pack.count(pack)), runs = {} }
end

local function keep(queue, ref, record)
  local cache = known(queue)
  cache.records[ref], cache.unsaved[ref] = record, record
end

function Packs.save(queue)
  if not queue.knownPacks then
    return
  end
  local fields = {}
  for ref, record in pairs(queue.knownPacks.unsaved) do
    fields[#fields + 1] = ref
    fields[#fields + 1] = cmsgpack.pack(record)
  end
  if #fields > 0 then
    command("HSET", Keys.part(queue, "packs"), unpack(fields))
  end
end

local function forget(queue, refs)
  command("HDEL", Keys.part(queue, "packs"), unpack(refs))
  local cache = known(queue)
  for _, ref in ipairs(refs) do
    cache.packs[ref], cache.records[ref], cache.unsaved[ref] = false, false, nil
  end
end

local function refsOf(lane, ids)
  local refs = {}
  for index, id in ipairs(ids) do
    refs[index] = Refs.of(lane, id)
  end
  return refs
end

function Packs.read(queue, lane, id)
  local ref, packs = Refs.of(lane, id), known(queue).packs
  if packs[ref] == nil then
    local entry = command("XRANGE", Lanes.key(queue, lane), id, id)[1]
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
  Lanes.acknowledge(queue, lane, ids)
  forget(queue, refsOf(lane, ids))
  lane.open = lane.open - #ids
end

local function countOut(lane, count)
  lane.fresh, lane.packed = lane.fresh - count, lane.packed - count
end

-- Passes over the members in the mask `done`, which an interrupted unpacking has added already.
local function unpackOne(queue, lane, id, unclaimed, done)
  local pack = Packs.read(queue, lane, id)
  local record, loose = Packs.record(queue, lane, id, pack), Loose.open(queue, lane)
  local key = Lanes.key(queue, loose)
  Budget.steps = Budget.steps - STEPS_PER_PACK
  local function add(member)
    return command("XADD", key, Refs.memberId(id, member), "m", Pack.slice(pack, member, 1))
  end
  for _, run in ipairs(record.runs) do
    local ids = {}
    for _, member in ipairs(Pack.members(band(run[2], bnot(done)))) do
      loose.cursor = add(member)
      ids[#ids + 1] = not Pack.has(unclaimed, member) and loose.cursor or nil
    end
    if #ids > 0 then
      Lanes.claim(queue, loose, run[1], ids, "1", run[3])
    end
  end
  for _, member in ipairs(Pack.members(band(record.unread, bnot(done)))) do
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
  local open = command("XPENDING", Lanes.key(queue, lane), GROUP, "-", last or "+", count or lane.open, "packs")
  for index, pending in ipairs(open) do
    ids[index] = pending[1]
    unpackOne(queue, lane, pending[1], unclaimed and unclaimed[pending[1]] or 0, 0)
  end
  if #ids > 0 then
    close(queue, lane, ids)
  end
end

-- For a repair: unpacks a pack that has been read, however far that had got. `lastLooseId` is the loose lane's last.
function Packs.salvage(queue, lane, id, lastLooseId)
  local done = 0
  for member = 0, Refs.IDS_PER_PACK - 2 do
    done = done + (Refs.isAfter(Refs.memberId(id, member), lastLooseId) and 0 or 2 ^ member)
  end
  unpackOne(queue, lane, id, 0, done)
  close(queue, lane, { id })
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

-- Gives the holder up to `wanted` of an open pack's next members. Returns the first of them, and their count.
function Packs.take(queue, lane, id, pack, holder, wanted)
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
  table.insert(record.runs, { holder, mask, Context.now })
  keep(queue, Refs.of(lane, id), record)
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
    local ref = Refs.of(lane, id)
    local record = Packs.record(queue, lane, id, Packs.read(queue, lane, id))
    local isOpen = lane.head == id or #record.runs > 0
    lane.packed = lane.packed - #Pack.members(band(record.unread, mask))
    if not strike(record, mask) then
      keep(queue, ref, record)
    elseif isOpen then
      finished[#finished + 1] = id
    else
      command("XDEL", Lanes.key(queue, lane), id)
      forget(queue, { ref })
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
      local priority, id = Refs.parse(ref)
      for _, member in ipairs(Pack.members(mask)) do
        looseRefs[#looseRefs + 1] = Refs.ofMember(Lanes.find(queue, priority), id, member)
      end
    elseif strike(record, mask) then
      finished[#finished + 1] = ref
    else
      keep(queue, ref, record)
    end
  end
  for lane, ids in pairs(Lanes.group(queue, finished)) do
    close(queue, lane, ids)
  end
end

return Packs
