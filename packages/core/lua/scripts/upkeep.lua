#!lua flags=allow-oom
-- A partition's background work; src/queues/upkeep-operations.ts gives each request and result.
-- Every operation can be repeated, and can race with itself in another process.
local Budget = require("budget")
local Call = require("call")
local Flow = require("flow")
local Inbox = require("inbox")
local Keys = require("keys")
local Lifecycle = require("lifecycle")
local Subscriptions = require("subscriptions")
local Tenancy = require("tenancy")
local Turns = require("turns")
local now = require("clock")

local operations = {}

local QUEUES_PER_CALL = 50
local CHORES_PER_CALL = "200"
local OUTBOX_PAGE, OUTBOX_PAGES, OUTBOX_BYTES = 64, 8, 1048576

local function firstTime(key)
  return tonumber(redis.call("ZRANGE", key, "0", "0", "WITHSCORES")[2]) or math.huge
end

-- Runs due timers, and reports what else is waiting. Timers that this call sets are announced on the wake channel.
function operations.tick()
  local nextTime, nextChore = firstTime(Keys.due), firstTime(Keys.chores)
  if nextTime <= now then
    for _, id in ipairs(redis.call("ZRANGEBYSCORE", Keys.due, "-inf", now, "LIMIT", "0", QUEUES_PER_CALL)) do
      if Budget.chores > 0 then
        Flow.open(id)
      end
    end
  end
  local chores
  if nextChore <= now then
    chores = redis.call("ZRANGEBYSCORE", Keys.chores, "-inf", now, "WITHSCORES", "LIMIT", "0", CHORES_PER_CALL)
  else
    nextTime = math.min(nextTime, nextChore)
  end
  return {
    nextInMs = nextTime < math.huge and math.max(0, nextTime - now) or nil,
    chores = chores,
    outbox = redis.call("XLEN", Keys.outbox),
  }
end

function operations.sessions()
  local sessions = redis.call("SMEMBERS", Keys.sessions)
  return { sessions = sessions[1] and sessions }
end

-- Returns the deliveries of a session that has ended, and deletes its exclusive queues.
function operations.evict(request)
  Inbox.writeOff(request.session)
  local holdings = redis.call("SRANDMEMBER", Keys.tenancy(request.session), QUEUES_PER_CALL)
  for _, holding in ipairs(holdings) do
    local queueId, subscriptionId = Tenancy.parse(holding)
    local queue = Flow.open(queueId)
    local subscription = queue and subscriptionId and Turns.subscription(queue, subscriptionId)
    if subscription then
      Subscriptions.finish(queue, subscription, "died")
      Flow.advance(queue)
    elseif queue and not subscriptionId and queue.state.owner == request.session then
      Lifecycle.delete(queue, true)
    end
    Tenancy.remove(request.session, queueId, subscriptionId)
  end
  return { more = #holdings == QUEUES_PER_CALL }
end

local function clearOutbox(forwarded)
  for _, id in ipairs(forwarded.withBodies) do
    redis.call("UNLINK", Keys.outboxBody(id))
  end
  redis.call("XTRIM", Keys.outbox, "MINID", forwarded.last)
  redis.call("XDEL", Keys.outbox, forwarded.last)
end

function operations.readOutbox(request)
  if request.forwarded then
    clearOutbox(request.forwarded)
  end
  local ids, runs, envelopes, bytes, after = {}, {}, Call.attachments, 0, "-"
  for _ = 1, OUTBOX_PAGES do
    local page = redis.call("XRANGE", Keys.outbox, after, "+", "COUNT", OUTBOX_PAGE)
    for _, entry in ipairs(page) do
      local place, facts, envelope = #ids + 1, entry[2][2], entry[2][4]
      ids[place], envelopes[place], bytes = entry[1], envelope, bytes + #envelope
      if #runs == 0 or runs[#runs].facts ~= facts then
        runs[#runs + 1] = { facts = facts, count = 0 }
      end
      runs[#runs].count = runs[#runs].count + 1
    end
    if #page < OUTBOX_PAGE or bytes > OUTBOX_BYTES then
      break
    end
    after = "(" .. ids[#ids]
  end
  if #ids > 0 then
    -- Gives the WAIT behind this call a write to cover, so that only replicated entries are forwarded.
    redis.call("HSET", Keys.forwarded, "read", now)
  end
  return { ids = ids[1] and ids, runs = runs[1] and runs, bodyPrefix = Keys.outboxBody("") }
end

return Call.runEach(operations)
