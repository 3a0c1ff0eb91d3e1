-- A loose lane holds the members of its main lane's unpacked packs. The two share one order, by the packs' ids.
local Lanes = require("store/lanes")
local Refs = require("store/refs")
local command = require("base/command")

local Loose = {}

function Loose.open(queue, main)
  return Lanes.open(queue, main.priority + Refs.LOOSE)
end

-- The main lane of a loose lane's priority, or false for any other priority.
function Loose.mainOf(queue, priority)
  return Refs.isLoose(priority) and Lanes.find(queue, priority - Refs.LOOSE)
end

local function oldestPending(queue, lane, holder, last)
  local pending = command("XPENDING", Lanes.key(queue, lane), Lanes.GROUP, "-", last or "+", "1", holder)[1]
  return pending and pending[1]
end

-- The lane that has the holder's next messages of `lane`'s priority, and the id, if any, at which to stop taking them.
function Loose.nextPending(queue, lane, holder)
  local main = Loose.mainOf(queue, lane.priority)
  local mainId = main and oldestPending(queue, main, holder)
  if not mainId then
    return lane
  end
  local looseId = oldestPending(queue, lane, holder)
  local packId = looseId and Refs.packOf(looseId)
  if not packId or oldestPending(queue, main, holder, packId) then
    return main, packId
  end
  return lane, Refs.memberId(mainId, 0)
end

-- As `nextPending` for returned messages, or nil if there are none.
function Loose.nextReturned(queue, lane)
  local main = Loose.mainOf(queue, lane.priority)
  if main and main.returned > 0 then
    return Loose.nextPending(queue, lane, "returned")
  end
  return lane.returned > 0 and lane or nil
end

return Loose
