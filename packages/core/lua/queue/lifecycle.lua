-- Creates and deletes a queue's state. The vhost's catalog is in another slot, so each leaves a chore behind: the
-- intent to check that the catalog agrees, in case the caller does not live to see to that.
local Batches = require("queue/batches")
local Context = require("base/context")
local Holdings = require("queue/holdings")
local Keys = require("base/keys")
local Outbox = require("features/outbox")
local Queue = require("queue/queue")
local Store = require("store/store")
local command = require("base/command")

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

-- What a queue may keep beside its own hash and its store.
local PARTS = { "subscriptions", "turns", "expiries", "retries", "dedup", "locks", "keyOf", "blocked" }

function Lifecycle.addChore(subject, afterMs)
  local dueAt = afterMs > 0 and math.ceil((Context.now + afterMs) / CHORE_STEP_MS) * CHORE_STEP_MS or Context.now
  -- The keeper knows when the first chore is due, and learns of the next one then.
  if command("ZCOUNT", Keys.chores, "-inf", dueAt) == 0 then
    Queue.alertKeeper(dueAt)
  end
  command("ZADD", Keys.chores, dueAt, subject)
end

function Lifecycle.create(request)
  local key = Keys.queue(request.queue)
  if command("EXISTS", key) == 1 then
    return
  end
  -- Due at once, so that the first look at the queue arms its timers.
  local state =
    { lanes = {}, usedAt = Context.now, autoDelete = request.autoDelete, owner = request.owner, dueAt = Context.now }
  state.settingsVersion = request.version
  for _, counter in ipairs(COUNTERS) do
    state[counter] = 0
  end
  if request.owner then
    Holdings.add(request.owner, request.queue)
  end
  Lifecycle.addChore(request.identity, AUDIT_NEW_QUEUE_AFTER_MS)
  command("HSET", key, "identity", request.identity, "settings", request.settings, "state", cmsgpack.pack(state))
end

-- With `unattended`, no caller will tell the catalog, so upkeep does at once.
function Lifecycle.delete(queue, unattended)
  -- If this fails halfway, the repair finishes it.
  queue.state.isDeleted, queue.changed = true, true
  for _, id in ipairs(command("ZRANGE", Keys.part(queue, "subscriptions"), "0", "-1")) do
    local subscription = Queue.subscription(queue, id)
    if subscription then
      Batches.notes(Batches.open(queue, subscription)).ended = "deleted"
      Holdings.remove(subscription.session, queue.id, id)
    end
  end
  if queue.state.owner then
    Holdings.remove(queue.state.owner, queue.id)
  end
  Lifecycle.addChore(Queue.identity(queue), unattended and 0 or AUDIT_DELETED_QUEUE_AFTER_MS)
  Store.clear(queue, PARTS)
  Store.sweep(queue)
  command("ZREM", Keys.due, queue.id)
  command("UNLINK", queue.key)
  queue.deleted = true
  Outbox.retireAll(queue)
end

return Lifecycle
