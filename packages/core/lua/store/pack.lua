-- Reads a pack: a burst of small messages of one priority and delay, stored as one entry. src/message/pack.ts writes
-- it. Members count from 0, and a set of them is a bit mask.
local Pack = {}

local PACKED = 32
local band, byte, sub, unpackBytes = bit.band, string.byte, string.sub, struct.unpack

function Pack.is(envelope)
  return band(byte(envelope, 2), PACKED) ~= 0
end

-- How many messages an entry holds, be it a pack or an envelope.
function Pack.count(entry)
  local flags, count = byte(entry, 2, 3)
  return band(flags, PACKED) ~= 0 and count or 1
end

-- The envelope bytes and the body bytes of the members before `member`.
local function totalsBefore(pack, member)
  if member == 0 then
    return 0, 0
  end
  return unpackBytes(">HH", pack, 4 * member)
end

function Pack.bodyBytes(pack, first, count)
  local _, before = totalsBefore(pack, first)
  local _, through = totalsBefore(pack, first + count)
  return through - before
end

-- The envelopes of `count` members, joined.
function Pack.slice(pack, first, count)
  local headerBytes = 3 + 4 * byte(pack, 3)
  return sub(pack, headerBytes + totalsBefore(pack, first) + 1, headerBytes + totalsBefore(pack, first + count))
end

-- An entry's first envelope, whose priority and delay are those of all.
function Pack.lead(entry)
  return Pack.is(entry) and Pack.slice(entry, 0, 1) or entry
end

-- An entry's flags and priority, the bytes of its bodies, and its count of messages.
function Pack.measure(entry)
  local flags, priority, size = unpackBytes(">xBBI4", entry)
  if flags == 0 or band(flags, PACKED) == 0 then
    return flags, priority, size, 1
  end
  local count = byte(entry, 3)
  flags, priority = byte(entry, 3 + 4 * count + 2, 3 + 4 * count + 3)
  return flags, priority, Pack.bodyBytes(entry, 0, count), count
end

-- Adds an entry's envelopes to `list`, and returns that.
function Pack.split(entry, list)
  local length = #list
  if not Pack.is(entry) then
    list[length + 1] = entry
    return list
  end
  local count = byte(entry, 3)
  local headerBytes, before = 3 + 4 * count, 0
  for member = 1, count do
    local through = unpackBytes(">H", entry, 4 * member)
    list[length + member], before = sub(entry, headerBytes + before + 1, headerBytes + through), through
  end
  return list
end

function Pack.mask(first, count)
  return (2 ^ count - 1) * 2 ^ first
end

function Pack.has(mask, member)
  return band(mask, 2 ^ member) ~= 0
end

function Pack.lowest(mask)
  local _, exponent = math.frexp(band(mask, -mask))
  return exponent - 1
end

-- The members in `mask`, lowest first.
function Pack.members(mask)
  local members = {}
  while mask > 0 do
    members[#members + 1] = Pack.lowest(mask)
    mask = band(mask, mask - 1)
  end
  return members
end

return Pack
