#!lua flags=allow-oom
-- A partition's background work; src/queues/upkeep-operations.ts gives each request and result.
-- Every operation can be repeated, and can race with itself in another process.
local Budget = require("base/budget")
local Call = require("queue/call")
local Context = require("base/context")
local Envelope = require("base/envelope")
local Flow = require("queue/flow")
local Holdings = require("queue/holdings")
local Keys = require("base/keys")
local Lifecycle = require("queue/lifecycle")
local Operation = require("queue/operation")
local Outbox = require("features/outbox")
local Queue = require("queue/queue")
local Subscriptions = require("queue/subscriptions")
local command = require("base/command")

local operations = {}

local QUEUES_PER_CALL = 50
local CHORES_PER_CALL = "200"
local OUTBOX_PAGE, OUTBOX_PAGES, OUTBOX_BYTES = 64, 8, 1048576

local function firstTime(key)
  return tonumber(command("ZRANGE", key, "0", "0", "WITHSCORES")[2]) or math.huge
end

-- Opening a queue runs its timers. Its place among those that are due is then set afresh, in case it was wrong.
local runTimers = Operation.define(function(queue)
  queue.savedDueAt = false
end)

-- Runs due timers, and reports what else is waiting. Timers that this call sets are announced on the wake channel.
function operations.tick()
  local now, errors = Context.now, {}
  local nextTime, nextChore = firstTime(Keys.due), firstTime(Keys.chores)
  for _, id in
    ipairs(nextTime <= now and command("ZRANGEBYSCORE", Keys.due, "-inf", now, "LIMIT", "0", QUEUES_PER_CALL) or {})
  do
    local exception = Budget.steps > 0 and runTimers({ queue = id })
    if exception and exception.status == "no_queue" then
      command("ZREM", Keys.due, id)
    end
    errors[#errors + 1] = exception and exception.error or nil
  end
  local chores
  if nextChore <= now then
    chores = command("ZRANGEBYSCORE", Keys.chores, "-inf", now, "WITHSCORES", "LIMIT", "0", CHORES_PER_CALL)
  else
    nextTime = math.min(nextTime, nextChore)
  end
  local outboxes = command("SMEMBERS", Keys.outboxes)
  outboxes[#outboxes + 1] = command("XLEN", Keys.outbox) > 0 and "" or nil
  return {
    nextInMs = nextTime < math.huge and math.max(0, nextTime - now) or nil,
    chores = chores,
    outboxes = outboxes[1] and outboxes,
    errors = errors[1] and errors,
  }
end

function operations.sessions()
  local sessions = command("SMEMBERS", Keys.sessions)
  return { sessions = sessions[1] and sessions }
end

local takeAway = Operation.define(function(queue, holding, session)
  local subscription = holding.subscription and Queue.subscription(queue, holding.subscription)
  if subscription then
    Subscriptions.finish(queue, subscription, "died")
    Flow.advance(queue)
  elseif not holding.subscription and queue.state.owner == session then
    Lifecycle.delete(queue, true)
  end
end)

-- Returns the deliveries of a session that has ended, and deletes its exclusive queues.
function operations.evict(request)
  Context.evicted = request.session
  local holdings, unfinished = command("SRANDMEMBER", Keys.holdings(request.session), QUEUES_PER_CALL), nil
  for _, text in ipairs(holdings) do
    local holding = Holdings.parse(text)
    local exception = takeAway(holding, request.session)
    if exception and exception.status ~= "no_queue" then
      unfinished = exception
    else
      Holdings.remove(request.session, holding.queue, holding.subscription)
    end
  end
  return unfinished or { more = #holdings == QUEUES_PER_CALL }
end

local function clearOutbox(name, forwarded)
  local key = Keys.outboxNamed(name)
  for _, id in ipairs(forwarded.withBodies) do
    command("UNLINK", Outbox.bodyKey(name, id))
  end
  command("XTRIM", key, "MINID", forwarded.last)
  command("XDEL", key, forwarded.last)
end

function operations.readOutbox(request)
  local name, key = request.outbox, Keys.outboxNamed(request.outbox)
  if request.forwarded then
    clearOutbox(name, request.forwarded)
  end
  local ids, runs, bytes, after = {}, {}, 0, "-"
  for _ = 1, OUTBOX_PAGES do
    local page = command("XRANGE", key, after, "+", "COUNT", OUTBOX_PAGE)
    for _, row in ipairs(page) do
      local id, facts, envelope = row[1], row[2][2], row[2][4]
      if Envelope.isExternal(envelope) and command("EXISTS", Outbox.bodyKey(name, id)) == 0 then
        -- It has been forwarded, or it never left its queue.
        command("XDEL", key, id)
      else
        ids[#ids + 1], bytes = id, bytes + #envelope
        Call.attach(envelope)
        if #runs == 0 or runs[#runs].facts ~= facts then
          runs[#runs + 1] = { facts = facts, count = 0 }
        end
        runs[#runs].count = runs[#runs].count + 1
      end
    end
    if #page < OUTBOX_PAGE or bytes > OUTBOX_BYTES then
      break
    end
    after = "(" .. page[#page][1]
  end
  if #ids > 0 then
    -- Gives the WAIT behind this call a write to cover, so that only replicated entries are forwarded.
    command("HSET", Keys.forwarded, "read", Context.now)
  else
    Outbox.retireIfEmpty(name)
  end
  return { ids = ids[1] and ids, runs = runs[1] and runs, bodyPrefix = Outbox.bodyKey(name, "") }
end

return Call.defineEach(operations)
