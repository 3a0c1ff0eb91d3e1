-- The three ways in which `Store.take` reads a lane.
local Envelope = require("base/envelope")
local Lanes = require("store/lanes")
local Pack = require("store/pack")
local Packs = require("store/packs")
local Refs = require("store/refs")
local command = require("base/command")

local Take = {}

local GROUP = Lanes.GROUP

local function single(lane, id, envelope, marks)
  local flags, _, size = Envelope.header(envelope)
  return {
    ref = Refs.of(lane, id),
    envelope = envelope,
    size = size,
    flags = flags,
    marks = marks,
    lane = lane,
    id = id,
  }
end

function Take.fresh(queue, lane, holder, wanted)
  local ids, envelopes = Lanes.read(queue, lane, holder, wanted)
  lane.fresh = lane.fresh - #ids
  -- The list of envelopes is of the right size already.
  for index = 1, #ids do
    envelopes[index] = single(lane, ids[index], envelopes[index], 0)
  end
  return envelopes
end

function Take.returned(queue, lane, holder, wanted, last)
  local key = Lanes.key(queue, lane)
  local pending, ids, messages = command("XPENDING", key, GROUP, "-", last or "+", wanted, "returned"), {}, {}
  for index = 1, #pending do
    ids[index] = pending[index][1]
  end
  lane.returned = lane.returned - #ids
  local rows = command("XCLAIM", key, GROUP, holder, "0", unpack(ids))
  for index = 1, #ids do
    messages[index] = single(lane, ids[index], rows[index][2][2], Lanes.marksOf(pending[index]))
  end
  return messages
end

local function mustUnpack(id, singlyUntil)
  return singlyUntil and Refs.timeOf(id) <= singlyUntil
end

-- Adds up to `wanted` of an open pack's members to `messages`, and returns how many.
local function takeMembers(queue, lane, id, pack, holder, wanted, messages)
  local taken = 0
  repeat
    local first, count = Packs.take(queue, lane, id, pack, holder, wanted - taken)
    messages[#messages + 1] = {
      ref = Refs.ofMembers(lane, id, first, count),
      -- A whole pack is passed on as it is, header and all, which saves Lua a copy.
      envelope = count == Pack.count(pack) and pack or Pack.slice(pack, first, count),
      size = Pack.bodyBytes(pack, first, count),
      flags = 0,
      marks = 0,
      count = count,
    }
    taken = taken + count
  until taken == wanted or not lane.head
  return taken
end

-- Reads no more entries than are sure to be used up, or else one, whose rest becomes the lane's head.
local function readAmongPacks(queue, lane, holder, count)
  local ids, entries = Lanes.read(queue, lane, "packs", count)
  local packIds, otherIds = {}, {}
  for index, id in ipairs(ids) do
    table.insert(Pack.is(entries[index]) and packIds or otherIds, id)
  end
  if #otherIds > 0 then
    Lanes.claim(queue, lane, holder, otherIds)
    lane.fresh = lane.fresh - #otherIds
  end
  Packs.open(queue, lane, packIds)
  return ids, entries
end

function Take.amongPacks(queue, lane, holder, wanted, singlyUntil)
  local ids, entries
  if lane.head then
    ids, entries = { lane.head }, { Packs.read(queue, lane, lane.head) }
  else
    local count = mustUnpack(lane.cursor, singlyUntil) and 1 or math.max(1, math.floor(wanted / Refs.IDS_PER_PACK))
    ids, entries = readAmongPacks(queue, lane, holder, count)
  end
  local messages = {}
  for index, id in ipairs(ids) do
    if not Pack.is(entries[index]) then
      messages[#messages + 1], wanted = single(lane, id, entries[index], 0), wanted - 1
    elseif mustUnpack(id, singlyUntil) then
      Packs.unpack(queue, lane)
    else
      wanted = wanted - takeMembers(queue, lane, id, entries[index], holder, wanted, messages)
    end
  end
  Packs.limitOpen(queue, lane)
  return messages
end

return Take
