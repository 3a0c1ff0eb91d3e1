-- Loads a queue's settings and counters once per call, and saves those of a queue marked `changed`.
--
-- The queue's hash holds `identity` (JSON, opaque here), `settings` (JSON), `state` (MessagePack), and for each
-- subscription `s:<id>` (MessagePack) and `i:<id>` (JSON, for listings). The records that packs.lua has changed are
-- saved with it.
local Keys = require("keys")
local now = require("clock")

local Queue = {}

local loaded = {}

function Queue.load(id)
  local queue = loaded[id]
  if queue == nil then
    local key = Keys.queue(id)
    local stored = redis.call("HMGET", key, "settings", "state")
    if not stored[1] then
      return nil
    end
    local state = cmsgpack.unpack(stored[2])
    queue = {
      id = id,
      key = key,
      settings = cjson.decode(stored[1]),
      state = state,
      savedDueAt = state.dueAt,
      subscriptions = {},
    }
    loaded[id] = queue
  end
  return not queue.deleted and queue or nil
end

function Queue.identity(queue)
  queue.identity = queue.identity or redis.call("HGET", queue.key, "identity")
  return queue.identity
end

-- Asks for the queue's timers to be looked at no later than `time`.
function Queue.wakeAt(queue, time)
  local state = queue.state
  if not state.dueAt or time < state.dueAt then
    state.dueAt = time
  end
end

local PLACES_PER_MS = 1024

-- Sets the timer of a ready message with a TTL of its own. Equal scores would sort refs as text, so the entry's
-- sequence number goes into the fraction.
function Queue.expireAt(queue, ref, time)
  local place = math.min(string.match(ref, "%-(%d+)"), PLACES_PER_MS - 1)
  redis.call("ZADD", Keys.part(queue, "expiries"), time + place / PLACES_PER_MS, ref)
  Queue.wakeAt(queue, time)
end

-- Messages that a consumer could be given now.
function Queue.available(queue)
  local count = 0
  for _, lane in ipairs(queue.state.lanes) do
    count = count + lane.fresh + lane.returned
  end
  return count
end

function Queue.ready(queue)
  return Queue.available(queue) + queue.state.blocked
end

local earliestNewWork

-- Tells the process on upkeep duty, when this call ends, that it has work here at `time`.
function Queue.alertKeeper(time)
  earliestNewWork = math.min(time, earliestNewWork or time)
end

local function saveFields(key, prefix, values, fields)
  for name, value in pairs(values) do
    fields[#fields + 1] = prefix .. name
    fields[#fields + 1] = cmsgpack.pack(value)
  end
  if #fields > 0 then
    redis.call("HSET", key, unpack(fields))
  end
end

local function save(queue)
  local state = queue.state
  saveFields(queue.key, "s:", queue.subscriptions, { "state", cmsgpack.pack(state) })
  if queue.knownPacks then
    saveFields(Keys.part(queue, "packs"), "", queue.knownPacks.unsaved, {})
  end
  if state.dueAt == queue.savedDueAt then
    return
  elseif state.dueAt then
    redis.call("ZADD", Keys.due, state.dueAt, queue.id)
    Queue.alertKeeper(state.dueAt)
  else
    redis.call("ZREM", Keys.due, queue.id)
  end
end

function Queue.saveAll()
  for _, queue in pairs(loaded) do
    if queue.changed and not queue.deleted then
      save(queue)
    end
  end
  if earliestNewWork then
    redis.call("SPUBLISH", Keys.wakeChannel, math.max(0, earliestNewWork - now))
  end
end

return Queue
