-- While all of a queue's consumers are quick, each one's turn is a run: the messages of one millisecond, up to a tenth
-- of what it reads ahead. A busy fleet then wakes one worker for many messages. One consumer that is slow, or that
-- hands anything back, ends this for all.
local Context = require("base/context")
local Queue = require("queue/queue")
local Turns = require("queue/turns")

local Runs = {}

local SHARE_OF_READ_AHEAD = 1 / 10
-- A round must be over before the first consumer takes its wait for a lull, and stops reading ahead.
local MOST_CONSUMERS = 32

-- The consumer whose run it is, and how many more it may have. Nothing if messages are to be dealt singly.
function Runs.current(queue)
  local state = queue.state
  if state.quick ~= state.consumers or state.consumers == 1 or state.consumers > MOST_CONSUMERS then
    return nil
  end
  local taker = state.runAt == Context.now and state.runLeft > 0 and Queue.subscription(queue, state.runner)
  if not taker or Turns.credit(queue, taker) <= 0 then
    taker = Turns.next(queue, 1)[1]
    if not taker then
      return nil
    end
    Turns.sendToBack(queue, taker)
    state.runner, state.runAt, state.runLeft = taker.id, Context.now, math.floor(taker.readAhead * SHARE_OF_READ_AHEAD)
  end
  return taker, state.runLeft
end

function Runs.spend(queue, count)
  queue.state.runLeft = queue.state.runLeft - count
end

return Runs
