-- Loads a queue's settings and counters once per call, and saves them.
--
-- The queue's hash holds `identity` (JSON, opaque here), `settings` (JSON), `state` (MessagePack), and for each
-- subscription `s:<id>` (MessagePack) and `i:<id>` (JSON, for listings).
--
-- A plain queue's `state` has the store's `lanes` and `clock`; `held`, the unacked messages; `readyBytes`; `consumers`;
-- `dueAt`, its next timer; a `serial` number; and totals such as `published`. `leaving` lists subscriptions whose
-- messages are being returned. Any other field belongs to the feature that sets it, and is absent or 0 without that.
local Cache = require("base/cache")
local Context = require("base/context")
local Keys = require("base/keys")
local Store = require("store/store")
local command = require("base/command")

local Queue = {
  -- What this call has loaded, by id.
  loaded = {},
  -- The earliest time at which this call has given the keeper work.
  keeperWorkAt = nil,
}

local MOST_FIELDS_PER_COMMAND = 2000

function Queue.beginCall()
  Queue.loaded, Queue.keeperWorkAt = {}, nil
end

function Queue.load(id)
  local queue = Queue.loaded[id]
  if queue == nil then
    local key = Keys.queue(id)
    local stored = command("HMGET", key, "settings", "state")
    if not stored[1] then
      return nil
    end
    local state = Cache.decode(stored[2])
    queue = {
      id = id,
      key = key,
      settings = Cache.constant(stored[1]),
      state = state,
      savedDueAt = state.dueAt,
      subscriptions = {},
      added = {},
      opened = false,
      changed = false,
      batches = false,
    }
    Queue.loaded[id] = queue
  end
  return not queue.deleted and queue or nil
end

function Queue.subscription(queue, id)
  local subscription = queue.subscriptions[id]
  if not subscription then
    local packed = command("HGET", queue.key, Keys.subscriptionField(id))
    subscription = packed and Cache.decode(packed) or nil
    queue.subscriptions[id] = subscription
  end
  return subscription
end

function Queue.identity(queue)
  queue.identity = queue.identity or command("HGET", queue.key, "identity")
  return queue.identity
end

-- Messages that wait for a consumer.
function Queue.ready(queue)
  return Store.available(queue) + queue.state.blocked
end

-- Asks for the queue's timers to be looked at no later than `time`.
function Queue.wakeAt(queue, time)
  local state = queue.state
  if not state.dueAt or time < state.dueAt then
    state.dueAt = time
  end
end

-- Tells the process on upkeep duty, when this call ends, that it has work here at `time`.
function Queue.alertKeeper(time)
  Queue.keeperWorkAt = math.min(time, Queue.keeperWorkAt or time)
end

function Queue.save(queue)
  local state = queue.state
  local fields, length = { "state", Cache.encode(state), false, false }, 2
  for id, subscription in pairs(queue.subscriptions) do
    if length >= MOST_FIELDS_PER_COMMAND then
      command("HSET", queue.key, unpack(fields, 1, length))
      length = 0
    end
    fields[length + 1], fields[length + 2] = Keys.subscriptionField(id), Cache.encode(subscription)
    length = length + 2
  end
  command("HSET", queue.key, unpack(fields, 1, length))
  Store.save(queue)
  if state.dueAt == queue.savedDueAt then
    return
  elseif state.dueAt then
    command("ZADD", Keys.due, state.dueAt, queue.id)
    Queue.alertKeeper(math.max(state.dueAt, Context.now))
  else
    command("ZREM", Keys.due, queue.id)
  end
end

return Queue
