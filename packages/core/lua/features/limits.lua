-- A queue's limits of length and bytes.
local Budget = require("base/budget")
local Context = require("base/context")
local Outbox = require("features/outbox")
local Queue = require("queue/queue")
local Store = require("store/store")

local Limits = {}

function Limits.apply(settings)
  return settings.maxLength or settings.maxLengthBytes
end

function Limits.refuseWhenFull(settings)
  return Limits.apply(settings) and (settings.overflow or "drop-head") ~= "drop-head"
end

-- How many more ready messages and bytes the queue may hold, each nil for no limit. Negative when it is over.
-- As in RabbitMQ, dead letters that wait for their target take up room.
function Limits.room(queue)
  local settings = queue.settings
  return settings.maxLength and settings.maxLength - Queue.ready(queue) - Outbox.countWaiting(queue),
    settings.maxLengthBytes and settings.maxLengthBytes - queue.state.readyBytes
end

-- How far the ready messages, with `count` more of `bytes` in all, are over the limits: at least 1 if at all.
function Limits.excess(queue, count, bytes)
  local messages, bytesLeft = Limits.room(queue)
  return math.max(messages and count - messages or 0, bytesLeft and bytes > bytesLeft and 1 or 0)
end

function Limits.dropHead(queue)
  local excess = Limits.refuseWhenFull(queue.settings) and 0 or Limits.excess(queue, 0, 0)
  while excess > 0 and not Outbox.mustWait(queue) do
    local messages = Store.head(queue, Budget.page(excess))
    if #messages == 0 then
      return Queue.wakeAt(queue, Context.now)
    end
    Outbox.deadLetter(queue, messages, { reason = "maxlen" })
    excess = Limits.excess(queue, 0, 0)
  end
end

return Limits
