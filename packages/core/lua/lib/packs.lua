-- Keeps track of the members of a queue's packs, which let a burst be stored, delivered and acked as one entry.
--
-- Packs sit among the other entries of lane 0. One that has been read is open: it is pending under the reserved
-- consumer "packs" until its last member is gone. Only the newest open pack, `lane.head`, can have unread members.
-- The hash `packs` has a record { unread, runs } for each pack that has been touched. A run is one delivery of some
-- members: { subscription id, members still unacked, time }.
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

local function recordsKey(queue)
  return Keys.part(queue, "packs")
end

local function decode(packed, pack)
  return packed and cmsgpack.unpack(packed) or { unread = Pack.mask(0, Pack.count(pack)), runs = {} }
end

function Packs.record(queue, id, pack)
  return decode(redis.call("HGET", recordsKey(queue), id), pack)
end

function Packs.read(queue, lane, id)
  if queue.lastPackId ~= id then
    local entry = redis.call("XRANGE", Lanes.key(queue, lane), id, id)[1]
    queue.lastPackId, queue.lastPack = id, entry and Pack.is(entry[2][2]) and entry[2][2] or nil
  end
  return queue.lastPack
end

local function close(queue, lane, ids)
  redis.call("HDEL", recordsKey(queue), unpack(ids))
  Lanes.acknowledge(queue, lane, ids)
  lane.open = lane.open - #ids
  queue.lastPackId = nil
end

local function countOut(lane, count)
  lane.fresh, lane.packed = lane.fresh - count, lane.packed - count
end

local function unpackOne(queue, lane, id)
  local pack = Packs.read(queue, lane, id)
  local record, loose = Packs.record(queue, id, pack), Lanes.open(queue, Lanes.LOOSE)
  local key = Lanes.key(queue, loose)
  Budget.chores = Budget.chores - CHORES_PER_PACK
  local function add(mask)
    local ids = {}
    for index, member in ipairs(Pack.members(mask)) do
      ids[index] = redis.call("XADD", key, Lanes.memberId(id, member), "m", Pack.slice(pack, member, 1))
    end
    return ids
  end
  for _, run in ipairs(record.runs) do
    local arguments = add(run[2])
    loose.cursor = arguments[#arguments]
    for _, option in ipairs({ "FORCE", "JUSTID", "RETRYCOUNT", "1", "TIME", run[3], "LASTID", loose.cursor }) do
      arguments[#arguments + 1] = option
    end
    redis.call("XCLAIM", key, GROUP, run[1], "0", unpack(arguments))
  end
  local unread = #add(record.unread)
  countOut(lane, unread)
  loose.fresh = loose.fresh + unread
  if lane.head == id then
    lane.head = nil
  end
  close(queue, lane, { id })
end

-- Unpacks the open packs: all of them, or the oldest `count` up to the id `last`.
function Packs.unpack(queue, last, count)
  local lane = Lanes.find(queue, 0)
  if lane and lane.open > 0 then
    local open = redis.call("XPENDING", Lanes.key(queue, lane), GROUP, "-", last or "+", count or lane.open, "packs")
    for _, pending in ipairs(open) do
      unpackOne(queue, lane, pending[1])
    end
  end
end

-- Takes over packs that a subscription has just read from the group.
function Packs.open(queue, lane, ids)
  local arguments = { unpack(ids) }
  arguments[#ids + 1] = "JUSTID"
  redis.call("XCLAIM", Lanes.key(queue, lane), GROUP, "packs", "0", unpack(arguments))
  lane.open = lane.open + #ids
end

function Packs.limitOpen(queue, lane)
  if lane.open > MOST_OPEN then
    Packs.unpack(queue, nil, lane.open - MOST_OPEN)
  end
end

-- Gives the subscription up to `wanted` of an open pack's next members. Returns the first of them, and their count.
function Packs.take(queue, lane, id, pack, subscription, wanted)
  local record = Packs.record(queue, id, pack)
  local first, count = 0, Pack.count(pack)
  if wanted < count or record.unread ~= Pack.mask(0, count) then
    first, count = Pack.members(record.unread)[1], 1
    while count < wanted and Pack.has(record.unread, first + count) do
      count = count + 1
    end
  end
  local mask = Pack.mask(first, count)
  record.unread = record.unread - mask
  table.insert(record.runs, { subscription.id, mask, now })
  redis.call("HSET", recordsKey(queue), id, cmsgpack.pack(record))
  countOut(lane, count)
  lane.head = record.unread > 0 and id or nil
  return first, count
end

-- Removes a member that has not been delivered.
function Packs.drop(queue, lane, id, member)
  local record = Packs.record(queue, id, Packs.read(queue, lane, id))
  local isOpen = lane.head == id
  record.unread = record.unread - 2 ^ member
  lane.packed = lane.packed - 1
  if isOpen and record.unread == 0 then
    lane.head = nil
  end
  if record.unread > 0 or #record.runs > 0 then
    redis.call("HSET", recordsKey(queue), id, cmsgpack.pack(record))
  elseif isOpen then
    close(queue, lane, { id })
  else
    redis.call("HDEL", recordsKey(queue), id)
    redis.call("XDEL", Lanes.key(queue, lane), id)
    queue.lastPackId = nil
  end
end

-- Acks members, given as { ids, masks } with each pack named once. Those of a pack that has been unpacked meanwhile
-- are added to `looseRefs` for the caller to ack.
function Packs.acknowledge(queue, acks, looseRefs)
  local key, finished = recordsKey(queue), {}
  for index, packed in ipairs(redis.call("HMGET", key, unpack(acks.ids))) do
    local id, mask = acks.ids[index], acks.masks[index]
    if packed then
      local record, runs = cmsgpack.unpack(packed), {}
      for _, run in ipairs(record.runs) do
        run[2] = band(run[2], bnot(mask))
        runs[#runs + 1] = run[2] > 0 and run or nil
      end
      record.runs = runs
      if #runs == 0 and record.unread == 0 then
        finished[#finished + 1] = id
      else
        redis.call("HSET", key, id, cmsgpack.pack(record))
      end
    else
      for _, member in ipairs(Pack.members(mask)) do
        looseRefs[#looseRefs + 1] = Lanes.memberRef(id, member)
      end
    end
  end
  if #finished > 0 then
    close(queue, Lanes.find(queue, 0), finished)
  end
end

return Packs
