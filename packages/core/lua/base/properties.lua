-- Picks single values out of a message's AMQP properties, for the queues that order or deduplicate by them.
-- Reading them here keeps the envelope the same for every queue, and lets a policy take effect at once.
local Envelope = require("base/envelope")

local Properties = {}

local unpackBytes, byte, sub = struct.unpack, string.byte, string.sub
local HAS_HEADERS, HAS_MESSAGE_ID = 0x2000, 0x0080

-- The position of the property whose flag is `wanted`. Flags are taken off by arithmetic, which is quicker than a call.
local function seek(envelope, wanted)
  local flags, position = unpackBytes(">H", envelope, Envelope.propertiesAt(envelope))
  local flag = 0x8000
  while flag > wanted do
    if flags >= flag then
      flags = flags - flag
      if flag == HAS_HEADERS then
        position = position + 4 + unpackBytes(">I4", envelope, position)
      elseif flag == 0x1000 or flag == 0x0800 then -- delivery mode, priority
        position = position + 1
      else
        position = position + 1 + byte(envelope, position)
      end
    end
    flag = flag / 2
  end
  return flags >= wanted and position or nil
end

function Properties.messageId(envelope)
  local position = seek(envelope, HAS_MESSAGE_ID)
  local id = position and unpackBytes("Bc0", envelope, position)
  return id ~= "" and id or nil
end

local WIDTHS = { V = 0, t = 1, b = 1, B = 1, s = 2, u = 2, I = 4, i = 4, f = 4, D = 5, l = 8, L = 8, d = 8, T = 8 }
local INTEGERS = { b = ">b", B = ">B", s = ">h", u = ">H", I = ">i4", i = ">I4", l = ">i8", L = ">i8" }
local LARGEST_EXACT = 2 ^ 53

-- A header's value as text. Clients pick integer widths as they please, so 7 is "7" whatever its width.
function Properties.header(envelope, name)
  local position = seek(envelope, HAS_HEADERS)
  if not position then
    return nil
  end
  local finish = position + 4 + unpackBytes(">I4", envelope, position)
  position = position + 4
  while position < finish do
    local key, kind, valueAt = unpackBytes(">Bc0c1", envelope, position)
    local width = WIDTHS[kind]
    if not width then
      width, valueAt = unpackBytes(">I4", envelope, valueAt)
    end
    position = valueAt + width
    if key == name and kind ~= "V" then
      local integer = INTEGERS[kind] and unpackBytes(INTEGERS[kind], envelope, valueAt)
      if integer and math.abs(integer) < LARGEST_EXACT then
        return string.format("%d", integer)
      end
      return sub(envelope, valueAt, position - 1)
    end
  end
end

return Properties
