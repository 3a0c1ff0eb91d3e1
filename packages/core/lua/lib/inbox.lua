-- Carries deliveries to the process that owns a subscription: in the reply if it is the caller, else over pub/sub.
--
-- A frame is a line of JSON followed by envelopes; see src/queues/frames.ts. Each subscription's frames are numbered,
-- because pub/sub and replies can both be lost, and can overtake each other.
local Keys = require("keys")

local Inbox = {}

local caller = ARGV[1]
local listening = {}
local frames, open = {}, {}

-- What Lua joins in one pass, in a buffer on its stack. More would be copied and hashed again and again.
local MOST_JOINED_BYTES = 8000

function Inbox.isReachable(session)
  if listening[session] == nil then
    listening[session] = session == caller or redis.call("PUBSUB", "SHARDNUMSUB", Keys.inboxChannel(session))[2] > 0
  end
  return listening[session]
end

-- A frozen process still looks as if it were listening.
function Inbox.writeOff(session)
  listening[session] = false
end

-- The frame that this call is filling for the subscription.
function Inbox.frameFor(subscription)
  local frame = open[subscription.id]
  if not frame or frame.head.epoch ~= subscription.epoch then
    subscription.sequence = subscription.sequence + 1
    frame = {
      session = subscription.session,
      head = { subscription = subscription.id, epoch = subscription.epoch, sequence = subscription.sequence, cost = 0 },
      count = 0,
      refs = {},
      pieces = {},
    }
    open[subscription.id] = frame
    frames[#frames + 1] = frame
  end
  return frame
end

-- The frame's head, and its pieces joined into parts that are worth sending.
local function partsOf(frame)
  local head, pieces, parts = frame.head, frame.pieces, { "" }
  local first, bytes = 1, 0
  for index = 1, #pieces do
    bytes = bytes + #pieces[index]
    if index == #pieces or bytes + #pieces[index + 1] > MOST_JOINED_BYTES then
      parts[#parts + 1] = first == index and pieces[index] or table.concat(pieces, "", first, index)
      first, bytes = index + 1, 0
    end
  end
  local only = #parts == 2 and #parts[2] <= MOST_JOINED_BYTES and table.remove(parts) or ""
  head.refs, head.parts = table.concat(frame.refs, ","), #parts
  parts[1] = cjson.encode(head) .. "\n" .. only
  return parts
end

-- Sends the frames, and returns the caller's own.
function Inbox.flush()
  local own = {}
  for _, frame in ipairs(frames) do
    local parts = partsOf(frame)
    if frame.session == caller then
      own[#own + 1] = parts
    else
      local channel = Keys.inboxChannel(frame.session)
      for index = 1, #parts do
        redis.call("SPUBLISH", channel, parts[index])
      end
    end
  end
  return own
end

return Inbox
