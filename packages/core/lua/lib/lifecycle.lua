-- Creates and deletes a queue's state. The vhost's catalog is in another slot, so each leaves a chore behind: the
-- intent to check that the catalog agrees, in case the caller does not live to see to that.
local Bodies = require("bodies")
local Inbox = require("inbox")
local Keys = require("keys")
local Lanes = require("lanes")
local Queue = require("queue")
local Tenancy = require("tenancy")
local Turns = require("turns")
local now = require("clock")

local Lifecycle = {}

-- Well past the time for which a declaring process keeps trying to record the queue.
local AUDIT_NEW_QUEUE_AFTER_MS = 300000
local AUDIT_DELETED_QUEUE_AFTER_MS = 200
-- Chores that can wait fall due together, so that one round of calls does many.
local CHORE_STEP_MS = 100

local COUNTERS = {
  "serial",
  "clock",
  "readyBytes",
  "held",
  "blocked",
  "waiting",
  "delayed",
  "locked",
  "large",
  "largest",
  "consumers",
  "published",
  "delivered",
  "redelivered",
  "acked",
  "deadLettered",
  "deduplicated",
}

function Lifecycle.addChore(subject, afterMs)
  local dueAt = afterMs > 0 and math.ceil((now + afterMs) / CHORE_STEP_MS) * CHORE_STEP_MS or now
  -- The keeper knows when the first chore is due, and learns of the next one then.
  if redis.call("ZCOUNT", Keys.chores, "-inf", dueAt) == 0 then
    Queue.alertKeeper(dueAt)
  end
  redis.call("ZADD", Keys.chores, dueAt, subject)
end

function Lifecycle.create(request)
  local key = Keys.queue(request.queue)
  if redis.call("EXISTS", key) == 1 then
    return
  end
  -- Due at once, so that the first look at the queue arms its timers.
  local state = { lanes = {}, usedAt = now, autoDelete = request.autoDelete, owner = request.owner, dueAt = now }
  state.settingsVersion = request.version
  for _, counter in ipairs(COUNTERS) do
    state[counter] = 0
  end
  redis.call("HSET", key, "identity", request.identity, "settings", request.settings, "state", cmsgpack.pack(state))
  if request.owner then
    Tenancy.add(request.owner, request.queue)
  end
  Lifecycle.addChore(request.identity, AUDIT_NEW_QUEUE_AFTER_MS)
end

-- Deletes the lanes and the named parts.
function Lifecycle.unlink(queue, parts)
  local keys = {}
  for index, part in ipairs(parts) do
    keys[index] = Keys.part(queue, part)
  end
  for _, lane in ipairs(queue.state.lanes) do
    keys[#keys + 1] = Lanes.key(queue, lane)
  end
  redis.call("UNLINK", unpack(keys))
  queue.state.lanes, queue.knownPacks = {}, nil
end

-- With `unattended`, no caller will tell the catalog, so upkeep does at once.
function Lifecycle.delete(queue, unattended)
  for _, id in ipairs(redis.call("ZRANGE", Keys.part(queue, "subscriptions"), "0", "-1")) do
    local subscription = Turns.subscription(queue, id)
    Inbox.frameFor(subscription).head.ended = "deleted"
    Tenancy.remove(subscription.session, queue.id, id)
  end
  if queue.state.owner then
    Tenancy.remove(queue.state.owner, queue.id)
  end
  Lifecycle.addChore(Queue.identity(queue), unattended and 0 or AUDIT_DELETED_QUEUE_AFTER_MS)
  Lifecycle.unlink(queue, Keys.queueParts)
  Bodies.sweep(queue)
  redis.call("UNLINK", queue.key)
  redis.call("ZREM", Keys.due, queue.id)
  queue.deleted = true
end

return Lifecycle
