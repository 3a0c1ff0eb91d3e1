-- Hands a queue's next messages to one subscription.
local Budget = require("budget")
local Handover = require("handover")
local Lanes = require("lanes")
local Ordering = require("ordering")
local Pack = require("pack")
local Packs = require("packs")

local Deliver = {}

local GROUP = Lanes.GROUP

local function deliverReturned(queue, subscription, lane, wanted, last)
  local key = Lanes.key(queue, lane)
  local pending = redis.call("XPENDING", key, GROUP, "-", last or "+", wanted, "returned")
  local ids = {}
  for index = 1, #pending do
    ids[index] = pending[index][1]
  end
  lane.returned = lane.returned - #ids
  local entries = redis.call("XCLAIM", key, GROUP, subscription.id, "0", unpack(ids))
  return Handover.entries(queue, subscription, lane, entries, pending)
end

local function deliverEntries(queue, subscription, lane, entries)
  lane.fresh = lane.fresh - #entries
  if queue.settings.orderedBy then
    -- Locks, and entries that are read only to be set aside, are extra work.
    Budget.deliveries = Budget.deliveries - #entries
    entries = Ordering.admit(queue, lane, entries)
  end
  return Handover.entries(queue, subscription, lane, entries)
end

local function needsUnpacking(queue, id)
  return queue.settings.orderedBy or Handover.isDoubtful(queue, id)
end

local function deliverMembers(queue, subscription, lane, id, pack, wanted)
  if needsUnpacking(queue, id) then
    Packs.unpack(queue, lane)
    return 0
  end
  local delivered = 0
  repeat
    local first, count = Packs.take(queue, lane, id, pack, subscription, wanted - delivered)
    delivered = delivered + Handover.members(queue, subscription, Lanes.ref(lane, id), pack, first, count)
  until delivered == wanted or not lane.head
  return delivered
end

-- Reads no more entries than are sure to be used up, or else one, whose rest becomes the lane's head.
local function deliverAmongPacks(queue, subscription, lane, wanted)
  local oneByOne = needsUnpacking(queue, lane.cursor)
  local entries =
    Lanes.read(queue, lane, "packs", oneByOne and 1 or math.max(1, math.floor(wanted / Lanes.IDS_PER_PACK)))
  local packIds, otherIds = {}, {}
  for _, entry in ipairs(entries) do
    table.insert(Pack.is(entry[2][2]) and packIds or otherIds, entry[1])
  end
  if #otherIds > 0 then
    Lanes.claim(queue, lane, subscription.id, otherIds)
  end
  if #packIds == 0 then
    return deliverEntries(queue, subscription, lane, entries)
  end
  Packs.open(queue, lane, packIds)
  local delivered = 0
  for _, entry in ipairs(entries) do
    if Pack.is(entry[2][2]) then
      delivered = delivered + deliverMembers(queue, subscription, lane, entry[1], entry[2][2], wanted - delivered)
    else
      delivered = delivered + deliverEntries(queue, subscription, lane, { entry })
    end
  end
  Packs.limitOpen(queue, lane)
  return delivered
end

-- Delivers up to `wanted` messages from the first place that has any, and returns how many. It may have made headway
-- and still return 0.
function Deliver.some(queue, subscription, wanted)
  -- A read has a price of its own, whatever it returns.
  Budget.deliveries = Budget.deliveries - 2
  for _, lane in ipairs(queue.state.lanes) do
    local source, last = Lanes.nextReturned(queue, lane)
    if source then
      return deliverReturned(queue, subscription, source, wanted, last)
    elseif lane.head then
      return deliverMembers(queue, subscription, lane, lane.head, Packs.read(queue, lane, lane.head), wanted)
    elseif lane.packed > 0 then
      return deliverAmongPacks(queue, subscription, lane, wanted)
    elseif lane.fresh > 0 then
      return deliverEntries(queue, subscription, lane, Lanes.read(queue, lane, subscription.id, wanted))
    end
  end
  return 0
end

return Deliver
