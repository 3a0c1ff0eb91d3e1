-- The line in which a queue's consumers wait: by priority, then by who has waited longest.
local Batches = require("queue/batches")
local Budget = require("base/budget")
local Keys = require("base/keys")
local Queue = require("queue/queue")
local command = require("base/command")

local Turns = {}

local PLACE_FORMAT, PLACE_LENGTH = "%014x%s", 14

-- How many more messages the subscription's prefetch allows, if its window has room and it may consume at all.
function Turns.credit(queue, subscription)
  local state = queue.state
  if not subscription.consuming or subscription.room <= 0 then
    return 0
  elseif queue.settings.singleActiveConsumer and (state.active ~= subscription.id or state.successor) then
    return 0
  end
  return subscription.prefetch + (subscription.readAhead or 0) - subscription.held
end

local function leave(queue, subscription)
  if subscription.turn then
    command("ZREM", Keys.part(queue, "turns"), subscription.turn)
    subscription.turn = nil
  end
end

local function join(queue, subscription)
  local state, priority = queue.state, subscription.priority
  state.serial = state.serial + 1
  subscription.turn = string.format(PLACE_FORMAT, state.serial, subscription.id)
  command("ZADD", Keys.part(queue, "turns"), priority == 0 and "0" or -priority, subscription.turn)
end

-- Puts the subscription in line if it has credit. As in RabbitMQ, one that runs out keeps its place until its turn.
function Turns.update(queue, subscription)
  if not subscription.consuming then
    leave(queue, subscription)
  elseif not subscription.turn and Turns.credit(queue, subscription) > 0 then
    join(queue, subscription)
  end
end

function Turns.sendToBack(queue, subscription)
  if queue.state.consumers > 1 then
    leave(queue, subscription)
    join(queue, subscription)
  end
end

-- The first `count` subscriptions of the highest priority in line, and whether anyone was in line at all.
-- One that has no credit, or whose process is not listening, leaves the line, and rejoins with its next call.
-- Then none are returned and the caller must ask again, or those ahead would get the share of those behind.
function Turns.next(queue, count)
  local takers, hasChanged = {}, false
  local members = command("ZRANGE", Keys.part(queue, "turns"), "0", count == 1 and "0" or count - 1)
  for index = 1, #members do
    local subscription = Queue.subscription(queue, string.sub(members[index], PLACE_LENGTH + 1))
    if takers[1] and subscription.priority ~= takers[1].priority then
      break
    elseif Turns.credit(queue, subscription) > 0 and Batches.canReach(subscription.session) then
      takers[#takers + 1] = subscription
    else
      Budget.deliveries = Budget.deliveries - 2
      leave(queue, subscription)
      hasChanged = true
    end
  end
  return hasChanged and {} or takers, #members > 0
end

return Turns
