-- Keeps a nearly full Redis within its limit while consumers drain it.
--
-- Publishers are stopped well below the limit, but a message can grow after it is stored: when it is held, retried,
-- made to wait for its key or dead-lettered. So once memory is tight, a queue keeps few messages in flight, and runs
-- up a debt for each that it sets aside. Acks pay that off. A queue in debt takes no fresh messages for a while, and
-- that pause doubles with each half percent of memory.
local Context = require("base/context")
local Memory = require("base/memory")
local Queue = require("queue/queue")

local Pressure = { FEW_HELD = 64 }

local TIGHT, BRIM = 0.95, 1.02
local DOUBLING = 0.005
-- Setting one message aside takes about as much as acking this many frees.
local DEBT_PER_MESSAGE = 4
local FREE_DEBT = Pressure.FEW_HELD * DEBT_PER_MESSAGE
local RECHECK_MS = 250

function Pressure.noteSetAside(queue, count)
  local state = queue.state
  if count > 0 and Memory.fill() > TIGHT then
    state.debt, state.indebtedAt = (state.debt or 0) + count * DEBT_PER_MESSAGE, Context.now
  end
end

function Pressure.noteAcked(queue, count)
  queue.state.debt = queue.state.debt > count and queue.state.debt - count or nil
end

-- Whether the queue must set nothing more aside for now. If so, it is woken to look again.
function Pressure.mustRest(queue)
  local state = queue.state
  local fill = state.debt and Memory.fill() or 0
  if fill > TIGHT and fill < BRIM and state.debt < FREE_DEBT then
    return false
  end
  local untilTime = fill > TIGHT and state.indebtedAt + 2 ^ ((fill - TIGHT) / DOUBLING) * state.debt / FREE_DEBT or 0
  if untilTime <= Context.now then
    state.debt = nil
    return false
  end
  Queue.wakeAt(queue, math.ceil(math.min(untilTime, Context.now + RECHECK_MS)))
  return true
end

-- How many fresh messages may be delivered now.
function Pressure.allowance(queue)
  if Pressure.mustRest(queue) then
    return 0
  elseif Memory.fill() <= TIGHT then
    return math.huge
  elseif queue.state.held >= Pressure.FEW_HELD then
    Queue.wakeAt(queue, Context.now + RECHECK_MS)
  end
  return math.max(0, Pressure.FEW_HELD - queue.state.held)
end

-- Whether the queue may take `bytes` from an outbox. A short queue may to the brim, so that its consumers can drain
-- the outbox.
function Pressure.hasRoomFor(queue, bytes)
  local isShort = Queue.ready(queue) == 0 or (Queue.ready(queue) < Pressure.FEW_HELD and queue.state.large == 0)
  return Memory.fill(bytes) <= TIGHT or (isShort and Memory.fill() <= BRIM)
end

return Pressure
