-- Spells every key and channel of a partition.
--
-- A call declares one key, the partition's gate, which never exists. Redis Cluster therefore redirects the call for as
-- long as the slot is moving, and a function that does run finds all of the partition's keys on this node.
local Keys = {}

local gate, prefix

-- Makes the keys those of the partition with this gate.
function Keys.enter(newGate)
  if newGate == gate then
    return
  end
  gate, prefix = newGate, string.sub(newGate, 1, -#"gate" - 1)
  for _, name in ipairs({ "due", "chores", "outbox", "outboxes", "forwarded", "once", "sessions", "wake" }) do
    Keys[name] = prefix .. name
  end
end

function Keys.queue(queueId)
  return prefix .. "q:" .. queueId
end

-- One of the keys that a queue keeps beside its own hash.
function Keys.part(queue, name)
  return queue.key .. ":" .. name
end

-- The outbox named "" is the partition's shared one.
function Keys.outboxNamed(name)
  return name == "" and Keys.outbox or Keys.outboxes .. ":" .. name
end

function Keys.holdings(session)
  return prefix .. "session:" .. session
end

function Keys.callRecord(caller)
  return prefix .. "call:" .. caller
end

function Keys.inboxChannel(session)
  return prefix .. "inbox:" .. session
end

return Keys
