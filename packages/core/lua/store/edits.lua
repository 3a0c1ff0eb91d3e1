-- Hands over and removes messages that have been taken or found.
local Bodies = require("store/bodies")
local Keys = require("base/keys")
local Lanes = require("store/lanes")
local Loose = require("store/loose")
local Packs = require("store/packs")
local Refs = require("store/refs")
local command = require("base/command")

local Edits = {}

-- Counts the message in or out of its lane; `change` is 1 or -1.
local function tally(message, change)
  local holder = message.holder
  if holder == "fresh" or holder == "returned" then
    message.lane[holder] = message.lane[holder] + change
  end
end

local function addId(idsByLane, message)
  local ids = idsByLane[message.lane] or {}
  idsByLane[message.lane], ids[#ids + 1] = ids, message.id
end

-- Gathers members of packs as masks, by lane and then by pack id.
local function addMember(masksByLane, message)
  local masks = masksByLane[message.lane] or {}
  masksByLane[message.lane], masks[message.id] = masks, (masks[message.id] or 0) + 2 ^ message.member
end

-- Gives the members of packs among `messages` entries of their own, which the caller must claim.
-- A pack that was unpacked since they were found has done that already, and is not found open again.
local function loosen(queue, messages)
  local masksByLane = {}
  for _, message in ipairs(messages) do
    if message.member then
      addMember(masksByLane, message)
      message.lane = Loose.open(queue, message.lane)
      message.id, message.member = Refs.memberId(message.id, message.member), nil
    end
  end
  for lane, masks in pairs(masksByLane) do
    local newest
    for id in pairs(masks) do
      newest = newest and Refs.isAfter(newest, id) and newest or id
    end
    Packs.unpack(queue, lane, newest, nil, masks)
  end
end

-- Gives messages that have been read to another holder, in their old places. One without `marks` keeps those it has.
function Edits.assign(queue, messages, holder)
  loosen(queue, messages)
  local ids = {}
  for index, message in ipairs(messages) do
    local lane, marks, following = message.lane, message.marks, messages[index + 1]
    tally(message, -1)
    message.holder, ids[#ids + 1] = holder, message.id
    tally(message, 1)
    if not following or following.lane ~= lane or following.marks ~= marks then
      Lanes.claim(queue, lane, holder, ids, marks and marks * 2)
      ids = {}
    end
  end
end

function Edits.remove(queue, messages)
  Lanes.forgetAdded(queue)
  local unreadIds, readIds, masksByLane, refs = {}, {}, {}, {}
  for index, message in ipairs(messages) do
    tally(message, -1)
    refs[index] = message.ref
    if message.member then
      addMember(masksByLane, message)
    else
      addId(message.holder == "fresh" and unreadIds or readIds, message)
    end
  end
  for lane, masks in pairs(masksByLane) do
    Packs.remove(queue, lane, masks)
  end
  for lane, ids in pairs(unreadIds) do
    command("XDEL", Lanes.key(queue, lane), unpack(ids))
  end
  for lane, ids in pairs(readIds) do
    Lanes.acknowledge(queue, lane, ids)
  end
  if queue.state.large > 0 and #refs > 0 then
    Bodies.delete(queue, refs)
  end
end

-- For a subscription that holds nothing any more.
function Edits.forgetHolder(queue, holder)
  for _, lane in ipairs(queue.state.lanes) do
    command("XGROUP", "DELCONSUMER", Lanes.key(queue, lane), Lanes.GROUP, holder)
  end
end

-- Removes every message at once, and with them the queue's other `parts`. Large bodies are left for `sweep`.
function Edits.clear(queue, parts)
  local keys = {}
  for index, part in ipairs({ "packs", "delays", "delayed", unpack(parts) }) do
    keys[index] = Keys.part(queue, part)
  end
  for _, lane in ipairs(queue.state.lanes) do
    keys[#keys + 1] = Lanes.key(queue, lane)
  end
  command("UNLINK", unpack(keys))
  Lanes.forgetAdded(queue)
  queue.state.lanes, queue.state.delayed, queue.knownPacks = {}, 0, nil
end

return Edits
