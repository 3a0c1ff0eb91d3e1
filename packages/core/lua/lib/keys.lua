-- Spells every key and channel of a partition.
--
-- A call declares one key, the partition's gate, which never exists. Redis Cluster therefore redirects the call for as
-- long as the slot is moving, and a script that does run finds all of the partition's keys on this node.
local prefix = string.sub(KEYS[1], 1, -#"gate" - 1)

local Keys = {
  due = prefix .. "due",
  chores = prefix .. "chores",
  outbox = prefix .. "outbox",
  forwarded = prefix .. "forwarded",
  sessions = prefix .. "sessions",
  wakeChannel = prefix .. "wake",
}

function Keys.queue(queueId)
  return prefix .. "q:" .. queueId
end

-- What a queue may keep beside its own hash, its lanes and its large bodies.
Keys.queueParts = {
  "subscriptions",
  "turns",
  "expiries",
  "retries",
  "delays",
  "delayed",
  "dedup",
  "locks",
  "keyOf",
  "blocked",
  "packs",
}

-- One of those, or a lane.
function Keys.part(queue, name)
  return queue.key .. ":" .. name
end

function Keys.body(queue, ref)
  return queue.key .. ":body:" .. ref
end

function Keys.outboxBody(entryId)
  return prefix .. "outbox:" .. entryId
end

function Keys.tenancy(session)
  return prefix .. "session:" .. session
end

function Keys.callRecord(caller)
  return prefix .. "call:" .. caller
end

function Keys.inboxChannel(session)
  return prefix .. "inbox:" .. session
end

return Keys
