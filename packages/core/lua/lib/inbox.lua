-- Carries deliveries to the process that owns a subscription: in the reply if it is the caller, else over pub/sub.
--
-- A frame is a line of JSON followed by envelopes; see src/queues/frames.ts. Each subscription's frames are numbered,
-- because pub/sub and replies can both be lost, and can overtake each other.
local Keys = require("keys")

local Inbox = {}

local caller = ARGV[1]
local listening = {}
local frames, open = {}, {}

-- Joining envelopes costs several passes over their bytes, which pays off only for small ones.
local JOIN_BELOW_BYTES = 1024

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
      parts = { "" },
    }
    open[subscription.id] = frame
    frames[#frames + 1] = frame
  end
  return frame
end

-- Sends the frames, and returns the caller's own.
function Inbox.flush()
  local own = {}
  for _, frame in ipairs(frames) do
    local head, parts = frame.head, frame.parts
    head.refs = table.concat(frame.refs, ",")
    local isJoined = head.cost < #parts * JOIN_BELOW_BYTES
    head.parts = isJoined and 1 or #parts
    parts[1] = cjson.encode(head) .. "\n"
    parts = isJoined and { table.concat(parts) } or parts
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
