-- A lane is one stream with one consumer group; a queue has one for each priority that it has seen.
--
-- A message is named by its ref: the entry id, followed by "@<priority>" above priority 0. The id's time is when the
-- message was enqueued.
local Keys = require("keys")

local Lanes = { GROUP = "g" }

local GROUP = Lanes.GROUP

function Lanes.key(queue, lane)
  return Keys.lane(queue, lane.priority)
end

-- Finds or creates the lane, keeping the list in order of falling priority.
function Lanes.open(queue, priority)
  local lanes = queue.state.lanes
  local index = 1
  while lanes[index] and lanes[index].priority > priority do
    index = index + 1
  end
  if not lanes[index] or lanes[index].priority ~= priority then
    table.insert(lanes, index, { priority = priority, fresh = 0, returned = 0, cursor = "0-0" })
    redis.call("XGROUP", "CREATE", Keys.lane(queue, priority), GROUP, "0", "MKSTREAM")
  end
  return lanes[index]
end

function Lanes.ref(lane, id)
  return lane.priority == 0 and id or id .. "@" .. lane.priority
end

-- Returns the ref's lane, if the queue has it, and its entry id.
function Lanes.resolve(queue, ref)
  local id, priority = string.match(ref, "^(%d+%-%d+)@?(%d*)$")
  priority = tonumber(priority or "") or 0
  for _, lane in ipairs(queue.state.lanes) do
    if id and lane.priority == priority then
      return lane, id
    end
  end
end

function Lanes.timeOf(id)
  return tonumber(string.match(id, "^%d+"))
end

local function successor(id)
  local time, sequence = string.match(id, "(%d+)-(%d+)")
  return time .. "-" .. (sequence + 1)
end

-- Deletes delivered entries. They are usually the oldest in the stream, where one trim does for all of them.
function Lanes.acknowledge(queue, lane, ids)
  local key = Lanes.key(queue, lane)
  redis.call("XACK", key, GROUP, unpack(ids))
  local oldestPending = redis.call("XPENDING", key, GROUP, "-", "+", "1")[1]
  local floor = oldestPending and oldestPending[1] or successor(lane.cursor)
  if redis.call("XTRIM", key, "MINID", floor) < #ids then
    redis.call("XDEL", key, unpack(ids))
  end
end

return Lanes
