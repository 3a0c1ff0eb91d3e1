-- Names messages. No other Lua takes a ref or an entry id apart.
--
-- A ref is the entry id, followed by "@<priority>" above priority 0. The id's time is when the message was enqueued.
-- A pack's member has the id that it would get in the loose lane, and "@p" or "@<priority>p". A delayed message's ref
-- is "d" and a serial number.
local Refs = {
  IDS_PER_PACK = 32,
  -- Added to a loose lane's priority, so that it sorts just ahead of its main lane, whose unread entries are all newer.
  LOOSE = 0.5,
}

local IDS_PER_PACK, LOOSE = Refs.IDS_PER_PACK, Refs.LOOSE
local format, match = string.format, string.match

function Refs.isLoose(priority)
  return priority % 1 == LOOSE
end

local laneNames = { [0] = "0", [LOOSE] = "p" }

function Refs.laneName(priority)
  laneNames[priority] = laneNames[priority] or format(Refs.isLoose(priority) and "%dp" or "%d", priority)
  return laneNames[priority]
end

function Refs.of(lane, id)
  return lane.priority == 0 and id or id .. "@" .. Refs.laneName(lane.priority)
end

-- Returns the priority of the ref's lane, and its entry id.
function Refs.parse(ref)
  local id, priority, loose = match(ref, "^([^@]*)@?(%d*)(p?)$")
  return (tonumber(priority) or 0) + #loose * LOOSE, id
end

-- Whether a text from outside is the one spelling of some message's ref in a lane.
function Refs.isValid(ref)
  local time, sequence, suffix = match(ref, "^([1-9]%d*)%-(%d+)(.*)$")
  if not time or #time > 15 or #sequence > 9 or #suffix > 5 or not (suffix == "" or match(suffix, "^@%d*p?$")) then
    return false
  end
  return Refs.of({ priority = Refs.parse(ref) }, format("%s-%d", time, sequence)) == ref
end

-- Of a ref or an id.
function Refs.timeOf(ref)
  return tonumber(match(ref, "^%d+"))
end

function Refs.split(ref)
  local time, sequence = match(ref, "(%d+)-(%d+)")
  return time, tonumber(sequence)
end

local split = Refs.split

function Refs.isAfter(id, otherId)
  local time, sequence = split(id)
  local otherTime, otherSequence = split(otherId)
  return (time == otherTime and sequence - otherSequence or time - otherTime) > 0
end

function Refs.successor(id)
  local time, sequence = split(id)
  return format("%s-%d", time, sequence + 1)
end

function Refs.memberId(packId, member)
  local time, sequence = split(packId)
  return format("%s-%d", time, sequence * IDS_PER_PACK + member)
end

function Refs.ofMember(main, packId, member)
  return Refs.memberId(packId, member) .. "@" .. Refs.laneName(main.priority + LOOSE)
end

-- The inverse of `memberId`.
function Refs.packOf(memberId)
  local time, sequence = split(memberId)
  return format("%s-%d", time, sequence / IDS_PER_PACK), sequence % IDS_PER_PACK
end

-- Stands for the refs of `count` members in a batch of deliveries.
function Refs.ofMembers(main, packId, first, count)
  return format("%s:%d:%d", Refs.of(main, packId), first, count)
end

-- Fixed width, so that messages due in the same millisecond keep their order.
function Refs.ofDelayed(serial)
  return format("d%014x", serial)
end

-- Nil for any other ref. Lua reads at most 32 bits of a number in a given base, but all of one that starts with 0x.
function Refs.serialOf(ref)
  local digits = #ref == 15 and match(ref, "^d([0-9a-f]+)$")
  return digits and tonumber("0x" .. digits) or nil
end

return Refs
