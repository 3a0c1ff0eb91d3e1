-- The line in which a queue's consumers wait: by priority, then by who has waited longest.
local Budget = require("budget")
local Inbox = require("inbox")
local Keys = require("keys")

local Turns = {}

local PLACE_FORMAT, PLACE_LENGTH = "%014x", 14

function Turns.subscription(queue, id)
  local subscription = queue.subscriptions[id]
  if not subscription then
    local packed = redis.call("HGET", queue.key, "s:" .. id)
    subscription = packed and cmsgpack.unpack(packed) or nil
    queue.subscriptions[id] = subscription
  end
  return subscription
end

-- How many more messages the subscription's prefetch allows, if its window has room and it may consume at all.
function Turns.credit(queue, subscription)
  if not subscription.consuming or subscription.room <= 0 then
    return 0
  elseif queue.settings.singleActiveConsumer and queue.state.active ~= subscription.id then
    return 0
  end
  return subscription.prefetch + (subscription.readAhead or 0) - subscription.held
end

local function leave(queue, subscription)
  if subscription.turn then
    redis.call("ZREM", Keys.part(queue, "turns"), subscription.turn)
    subscription.turn = nil
  end
end

local function join(queue, subscription)
  local state = queue.state
  state.serial = state.serial + 1
  subscription.turn = string.format(PLACE_FORMAT, state.serial) .. subscription.id
  redis.call("ZADD", Keys.part(queue, "turns"), 0 - subscription.priority, subscription.turn)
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
  local members = redis.call("ZRANGE", Keys.part(queue, "turns"), "0", count - 1)
  for _, member in ipairs(members) do
    local subscription = Turns.subscription(queue, string.sub(member, PLACE_LENGTH + 1))
    if takers[1] and subscription.priority ~= takers[1].priority then
      break
    elseif Turns.credit(queue, subscription) > 0 and Inbox.isReachable(subscription.session) then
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
