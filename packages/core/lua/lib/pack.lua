-- Reads a pack: a burst of small messages of one priority and delay, stored as one entry. src/message/pack.ts writes
-- it. Members count from 0, and a set of them is a bit mask.
local Pack = {}

local PACKED = 32
local band, byte, unpackBytes = bit.band, string.byte, struct.unpack

function Pack.is(envelope)
  return band(byte(envelope, 2), PACKED) ~= 0
end

function Pack.count(pack)
  return byte(pack, 3)
end

-- The envelope bytes and the body bytes of the members before `member`.
local function totalsBefore(pack, member)
  if member == 0 then
    return 0, 0
  end
  return unpackBytes(">HH", pack, 4 * member)
end

function Pack.bodyBytes(pack, first, count)
  return select(2, totalsBefore(pack, first + count)) - select(2, totalsBefore(pack, first))
end

-- The envelopes of `count` members, joined.
function Pack.slice(pack, first, count)
  local headerBytes = 3 + 4 * byte(pack, 3)
  return string.sub(pack, headerBytes + totalsBefore(pack, first) + 1, headerBytes + totalsBefore(pack, first + count))
end

-- An entry's first envelope, whose priority and delay are those of all, and its count of messages.
function Pack.lead(entry)
  if Pack.is(entry) then
    return Pack.slice(entry, 0, 1), Pack.count(entry)
  end
  return entry, 1
end

function Pack.mask(first, count)
  return (2 ^ count - 1) * 2 ^ first
end

function Pack.has(mask, member)
  return band(mask, 2 ^ member) ~= 0
end

-- The members in `mask`, lowest first.
function Pack.members(mask)
  local members, member = {}, 0
  while mask > 0 do
    if mask % 2 == 1 then
      members[#members + 1] = member
    end
    mask, member = math.floor(mask / 2), member + 1
  end
  return members
end

return Pack
