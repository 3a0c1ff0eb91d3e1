-- Where a queue keeps its messages. The queue's rules use these verbs, and leave streams, packs and large bodies
-- to the store. They know only that an entry may count for several messages.
--
-- What is appended is an entry: one envelope, or several as a pack. A message that is taken or found is
-- { ref, envelope, size, flags, holder, marks, ttl }; its other fields are the store's own. Its holder is one of:
--   "fresh"     never read
--   "returned"  handed back, and served first, oldest first
--   "blocked"   waiting for its ordering key
--   "waiting"   sitting out a retry delay
--   otherwise   the id of the subscription that it was delivered to
--
-- A write may fail halfway, so a message is always added to its new place before it leaves the old one.
local Bodies = require("store/bodies")
local Browse = require("store/browse")
local Context = require("base/context")
local Delayed = require("store/delayed")
local Edits = require("store/edits")
local Lanes = require("store/lanes")
local Loose = require("store/loose")
local Pack = require("store/pack")
local Packs = require("store/packs")
local Recount = require("store/recount")
local Refs = require("store/refs")
local Take = require("store/take")

local Store = {
  measure = Pack.measure,
  split = Pack.split,
  enqueuedAt = Refs.timeOf,
  bodyKey = Bodies.key,
  save = Packs.save,
  -- Each of these is described where it is defined.
  find = Browse.find,
  locate = Browse.locate,
  head = Browse.head,
  heldBy = Browse.heldBy,
  refsHeldBy = Browse.refsHeldBy,
  longestHeldMs = Browse.longestHeldMs,
  list = Browse.list,
  oldestTime = Browse.oldestTime,
  oldestActiveTime = Browse.oldestActiveTime,
  oldestReadyTime = Browse.oldestReadyTime,
  assign = Edits.assign,
  remove = Edits.remove,
  forgetHolder = Edits.forgetHolder,
  clear = Edits.clear,
  sweep = Bodies.sweep,
  delayed = Delayed,
  recount = Recount,
}

local patternTime, idPattern

-- Adds an entry of `count` messages to the end of a priority, with its large body if it has one. Returns its ref.
function Store.append(queue, priority, entry, count, body)
  local state = queue.state
  -- Ids must rise even if the clock is set back.
  state.clock = math.max(Context.now, state.clock)
  if state.clock ~= patternTime then
    patternTime, idPattern = state.clock, string.format("%d-*", state.clock)
  end
  local lane = Lanes.open(queue, priority)
  local ref = Refs.of(lane, Lanes.add(queue, lane, idPattern, entry))
  lane.fresh = lane.fresh + count
  if count > 1 then
    lane.packed = lane.packed + count
  elseif body then
    Bodies.adopt(queue, ref, body)
  end
  return ref
end

-- Messages that could be taken now, and how many of those are returned ones.
function Store.available(queue)
  local lanes, fresh, returned = queue.state.lanes, 0, 0
  for index = 1, #lanes do
    fresh, returned = fresh + lanes[index].fresh, returned + lanes[index].returned
  end
  return fresh + returned, returned
end

-- Gives the holder up to `wanted` of the next messages, and says whether they are fresh. It may have made headway and
-- still return none. Several may come as one, with a `count`, unless they were enqueued no later than `singlyUntil`.
function Store.take(queue, holder, wanted, singlyUntil)
  local lanes = queue.state.lanes
  for index = 1, #lanes do
    local lane = lanes[index]
    local source, last = Loose.nextReturned(queue, lane)
    if source then
      return Take.returned(queue, source, holder, wanted, last), false
    elseif lane.packed > 0 then
      return Take.amongPacks(queue, lane, holder, wanted, singlyUntil), true
    elseif lane.fresh > 0 then
      return Take.fresh(queue, lane, holder, wanted), true
    end
  end
  return {}
end

-- Removes messages that the caller knows to be held, without looking them up. `members` names those that came several
-- as one. Returns the refs of those that were kept singly.
function Store.acknowledge(queue, refs, members)
  if members then
    Packs.acknowledge(queue, members, refs)
  end
  for lane, ids in pairs(Lanes.group(queue, refs)) do
    Lanes.acknowledge(queue, lane, ids)
  end
  if queue.state.large > 0 and #refs > 0 then
    Bodies.delete(queue, refs)
  end
  return refs
end

-- Marks the end of what is stored now, as a time: whatever is appended from here on is later.
function Store.seal(queue)
  local state = queue.state
  state.clock = state.clock + 1
  return state.clock - 1
end

-- Orders messages that were enqueued in the same millisecond.
function Store.placeOf(ref)
  return (select(2, Refs.split(ref)))
end

return Store
