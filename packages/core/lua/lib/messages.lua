-- Moves and removes lists of messages, as browse.lua finds them. Publishing, delivery and acks need no such lookup.
local Bodies = require("bodies")
local Envelope = require("envelope")
local Keys = require("keys")
local Lanes = require("lanes")
local Ordering = require("ordering")
local Packs = require("packs")
local Queue = require("queue")

local Messages = { REDELIVERED = 1, ABANDONED = 2, ATTEMPT = 4 }

function Messages.isReady(holder)
  return holder == "fresh" or holder == "returned" or holder == "blocked"
end

-- When the message expires, by its own TTL or the queue's.
function Messages.deadline(queue, message)
  local own, shared = message.ttl, queue.settings.messageTtlMs
  local ttl = own and shared and math.min(own, shared) or own or shared
  return ttl and Lanes.timeOf(message.id) + ttl
end

-- Counts the message in or out of its holder's tallies; `change` is 1 or -1.
local function tally(queue, message, change)
  local state, holder = queue.state, message.holder
  if holder == "fresh" or holder == "returned" then
    message.lane[holder] = message.lane[holder] + change
  elseif holder == "blocked" or holder == "waiting" then
    state[holder] = state[holder] + change
  else
    state.held = state.held + change
    queue.subscriptions[holder].held = queue.subscriptions[holder].held + change
  end
  if Messages.isReady(holder) then
    state.readyBytes = state.readyBytes + change * message.size
  end
end

local function addTo(lists, name, item)
  local list = lists[name] or {}
  lists[name], list[#list + 1] = list, item
end

local function leave(queue, messages)
  local refsByTimers = {}
  for _, message in ipairs(messages) do
    tally(queue, message, -1)
    if message.holder == "waiting" then
      addTo(refsByTimers, "retries", message.ref)
    elseif message.ttl and Messages.isReady(message.holder) then
      addTo(refsByTimers, "expiries", message.ref)
    end
  end
  for timers, refs in pairs(refsByTimers) do
    redis.call("ZREM", Keys.part(queue, timers), unpack(refs))
  end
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
      message.lane = Lanes.openLoose(queue, message.lane)
      message.id, message.member = Lanes.memberId(message.id, message.member), nil
    end
  end
  for lane, masks in pairs(masksByLane) do
    local newest
    for id in pairs(masks) do
      newest = newest and Lanes.later(newest, id) or id
    end
    Packs.unpack(queue, lane, newest, nil, masks)
  end
end

-- A message whose marks were not looked up keeps them.
local function reserve(queue, messages, holder)
  loosen(queue, messages)
  leave(queue, messages)
  local ids = {}
  for index, message in ipairs(messages) do
    local lane, marks, following = message.lane, message.marks, messages[index + 1]
    message.holder, ids[#ids + 1] = holder, message.id
    tally(queue, message, 1)
    if not following or following.lane ~= lane or following.marks ~= marks then
      Lanes.claim(queue, lane, holder, ids, marks and { "FORCE", "RETRYCOUNT", marks * 2, "LASTID", lane.cursor })
      ids = {}
    end
  end
end

-- Puts delivered or waiting messages back in their old places.
function Messages.restore(queue, messages)
  reserve(queue, messages, "returned")
  for _, message in ipairs(messages) do
    local deadline = Messages.deadline(queue, message)
    if message.ttl then
      Queue.expireAt(queue, message.ref, deadline)
    elseif deadline then
      Queue.wakeAt(queue, deadline)
    end
  end
end

-- Sets delivered messages aside, each until its `dueAt`. They keep their ordering keys' locks.
function Messages.postpone(queue, messages)
  reserve(queue, messages, "waiting")
  local timers = {}
  for index, message in ipairs(messages) do
    timers[2 * index - 1], timers[2 * index] = string.format("%d", message.dueAt), message.ref
    Queue.wakeAt(queue, message.dueAt)
  end
  if #timers > 0 then
    redis.call("ZADD", Keys.part(queue, "retries"), unpack(timers))
  end
end

-- Removes messages from the queue. Their large bodies are deleted unless `bodiesTaken`.
function Messages.remove(queue, messages, bodiesTaken)
  leave(queue, messages)
  Lanes.forgetAdded(queue)
  local unreadIds, readIds, lockHolders, masksByLane = {}, {}, {}, {}
  for _, message in ipairs(messages) do
    local holder = message.holder
    if message.member then
      addMember(masksByLane, message)
    else
      addTo(holder == "fresh" and unreadIds or readIds, message.lane, message.id)
    end
    if holder == "blocked" then
      Ordering.leaveLine(queue, message.ref)
    elseif holder ~= "fresh" and queue.state.locked > 0 then
      lockHolders[#lockHolders + 1] = message.ref
    end
    if not bodiesTaken and Envelope.isExternal(message.envelope) then
      redis.call("UNLINK", Bodies.detach(queue, message.ref))
    end
  end
  for lane, masks in pairs(masksByLane) do
    Packs.remove(queue, lane, masks)
  end
  for lane, ids in pairs(unreadIds) do
    redis.call("XDEL", Lanes.key(queue, lane), unpack(ids))
  end
  for lane, ids in pairs(readIds) do
    Lanes.acknowledge(queue, lane, ids)
  end
  if #lockHolders > 0 then
    Ordering.release(queue, lockHolders)
  end
end

return Messages
