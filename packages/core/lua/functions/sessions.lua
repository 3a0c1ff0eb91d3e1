#!lua flags=allow-oom
-- The registry of live sessions, and which of them is on upkeep duty.
--
-- A session lives while its lease does. A process that dies also drops its presence subscription; a session found
-- without one becomes a suspect, and ends if it has not renewed a second later. After Redis itself was away,
-- nobody is judged until all have had time to come back. All times are Redis's.
--
-- Keys: leases (sorted set, by last renewal), suspects (hash), descriptions (hash), duty (hash).
-- Arguments: the operation, the session, the prefix of presence channels, then the operation's own arguments.
local Context = require("base/context")

-- Of the call that is running.
local leases, suspects, descriptions, duty, session, presencePrefix, now

local LEASE_MS = 60000
-- Not at every renewal, since each write costs an fsync.
local REWRITE_LEASE_AFTER_MS = 20000
local SUSPICION_MS = 1000
local GRACE_AFTER_RESTART_MS, GRACE_AFTER_MOVE_MS = 3000, 10000
local DUTY_MS, REWRITE_DUTY_BELOW_MS = 2000, 1300
local CHANNELS_PER_COMMAND = 1000

local operations = {}

local function remove(id)
  redis.call("ZREM", leases, id)
  redis.call("HDEL", suspects, id)
  redis.call("HDEL", descriptions, id)
  redis.call("HINCRBY", duty, "departures", 1)
end

function operations.join(description)
  redis.call("ZADD", leases, now, session)
  redis.call("HSET", descriptions, session, description)
  return 1
end

-- Replies 1, or 0 if the session has ended.
function operations.renew()
  local renewedAt = tonumber(redis.call("ZSCORE", leases, session))
  if not renewedAt then
    return 0
  end
  if redis.call("HDEL", suspects, session) == 1 or now - renewedAt > REWRITE_LEASE_AFTER_MS then
    redis.call("ZADD", leases, now, session)
  end
  return 1
end

function operations.leave()
  remove(session)
  return 1
end

-- Replies with the sessions and their descriptions, in turn.
function operations.list()
  return redis.call("HGETALL", descriptions)
end

local function noticeOutage(address, runId, disturbed)
  local stored = redis.call("HMGET", duty, "address", "runId", "graceUntil")
  local graceUntil = tonumber(stored[3]) or 0
  if stored[2] ~= runId or disturbed then
    local graceMs = stored[1] == address and GRACE_AFTER_RESTART_MS or GRACE_AFTER_MOVE_MS
    graceUntil = stored[2] and math.max(graceUntil, now + graceMs) or 0
    redis.call("HSET", duty, "address", address, "runId", runId, "graceUntil", graceUntil)
    redis.call("DEL", suspects)
  end
  return graceUntil
end

-- Whether each session is present. A fleet is asked about in a few commands, as this runs several times a second.
local function presenceOf(ids)
  local present = {}
  for first = 1, #ids, CHANNELS_PER_COMMAND do
    local channels = {}
    for index = first, math.min(#ids, first + CHANNELS_PER_COMMAND - 1) do
      channels[#channels + 1] = presencePrefix .. ids[index]
    end
    local counts = redis.call("PUBSUB", "SHARDNUMSUB", unpack(channels))
    for index = 2, #counts, 2 do
      present[#present + 1] = counts[index] > 0
    end
  end
  return present
end

local function judge(graceUntil)
  local ids = redis.call("ZRANGE", leases, "0", "-1")
  local present, lapsed = presenceOf(ids), redis.call("ZCOUNT", leases, "-inf", now - LEASE_MS - 1)
  local anySuspects = redis.call("EXISTS", suspects) == 1
  for index, id in ipairs(ids) do
    if index <= lapsed or not present[index] then
      redis.call("HSETNX", suspects, id, now)
      if now >= graceUntil and now - redis.call("HGET", suspects, id) >= SUSPICION_MS then
        remove(id)
      end
    elseif anySuspects then
      redis.call("HDEL", suspects, id)
    end
  end
end

-- One session at a time is on duty: it judges the others and runs the partitions' upkeep. It loses the duty by
-- dying or stalling, or to a server if it is a worker. Replies { on duty, sessions, departures so far }.
function operations.patrol(address, runId, disturbed, rank)
  local stored = redis.call("HMGET", duty, "keeper", "until", "rank")
  local keeper, remainingMs = stored[1], (stored[2] or 0) - now
  local onDuty = keeper == session or remainingMs <= 0 or rank > stored[3] or not presenceOf({ keeper })[1]
  if not onDuty then
    return { 0, redis.call("ZCARD", leases), 0 }
  elseif keeper ~= session or remainingMs < REWRITE_DUTY_BELOW_MS then
    redis.call("HSET", duty, "keeper", session, "until", now + DUTY_MS, "rank", rank)
  end
  judge(noticeOutage(address, runId, disturbed == "1"))
  return { 1, redis.call("ZCARD", leases), tonumber(redis.call("HGET", duty, "departures")) or 0 }
end

return function(keys, args)
  Context.begin()
  leases, suspects, descriptions, duty = unpack(keys)
  session, presencePrefix, now = args[2], args[3], Context.now
  return operations[args[1]](unpack(args, 4))
end
