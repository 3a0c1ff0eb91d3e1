-- Spells every key and channel of a partition.
--
-- A call declares one key, the partition's gate, which never exists. Redis Cluster therefore redirects the call for as
-- long as the slot is moving, and a function that does run finds all of the partition's keys on this node.
local Keys = {}

local MOST_REMEMBERED = 4000

local gate, prefix
local joined, count = {}, 0

-- Lua hashes every byte of each string that it makes, so keys are made once and then looked up.
local function join(head, tail)
  local byTail = joined[head]
  local key = byTail and byTail[tail]
  if not key then
    if count >= MOST_REMEMBERED then
      joined, count, byTail = {}, 0, nil
    end
    key, byTail = head .. ":" .. tail, byTail or {}
    joined[head], byTail[tail], count = byTail, key, count + 1
  end
  return key
end

local NAMES = { "due", "chores", "outbox", "outboxes", "forwarded", "once", "sessions", "wake" }
local queues, sessions, calls, inboxes

-- Makes the keys those of the partition with this gate.
function Keys.enter(newGate)
  if newGate == gate then
    return
  end
  gate, prefix = newGate, string.sub(newGate, 1, -#":gate" - 1)
  for _, name in ipairs(NAMES) do
    Keys[name] = join(prefix, name)
  end
  queues, sessions = join(prefix, "q"), join(prefix, "session")
  calls, inboxes = join(prefix, "call"), join(prefix, "inbox")
end

function Keys.queue(queueId)
  return join(queues, queueId)
end

-- One of the keys that a queue keeps beside its own hash.
function Keys.part(queue, name)
  return join(queue.key, name)
end

-- In its queue's hash.
function Keys.subscriptionField(id)
  return join("s", id)
end

-- The outbox named "" is the partition's shared one.
function Keys.outboxNamed(name)
  return name == "" and Keys.outbox or Keys.outboxes .. ":" .. name
end

function Keys.holdings(session)
  return join(sessions, session)
end

function Keys.callRecord(caller)
  return join(calls, caller)
end

function Keys.inboxChannel(session)
  return join(inboxes, session)
end

return Keys
