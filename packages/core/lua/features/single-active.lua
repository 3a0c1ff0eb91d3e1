-- Which consumer is the active one, on a queue that has a single active consumer: the earliest, or on a quorum queue
-- the earliest of the highest priority. There, as in RabbitMQ, a better one takes over once the active one has settled
-- what it holds. Meanwhile it is the queue's `successor`, and neither gets deliveries.
local Keys = require("base/keys")
local Queue = require("queue/queue")
local Turns = require("queue/turns")
local command = require("base/command")

local SingleActive = {}

local function goesByPriority(queue)
  return queue.settings.singleActiveConsumer and queue.settings.type == "quorum"
end

local function bestConsumer(queue)
  local count, best = goesByPriority(queue) and -1 or 1, nil
  local ids = command("ZRANGEBYSCORE", Keys.part(queue, "subscriptions"), "-inf", "(+inf", "LIMIT", 0, count)
  for _, id in ipairs(ids) do
    local subscription = Queue.subscription(queue, id)
    best = best and best.priority >= subscription.priority and best or subscription
  end
  return best
end

local function activate(queue, subscription)
  queue.state.active, queue.state.successor = subscription and subscription.id, nil
  if subscription then
    Turns.update(queue, subscription)
  end
end

-- For when a consumer has come or gone.
function SingleActive.choose(queue)
  local state = queue.state
  if not queue.settings.singleActiveConsumer then
    return
  end
  local active, best = state.active and Queue.subscription(queue, state.active), bestConsumer(queue)
  if not active or not active.consuming then
    activate(queue, best)
  elseif best.priority > active.priority then
    state.successor = best.id
  else
    activate(queue, active)
  end
end

function SingleActive.handOverIfIdle(queue)
  if Queue.subscription(queue, queue.state.active).held == 0 then
    activate(queue, Queue.subscription(queue, queue.state.successor))
  end
end

return SingleActive
