-- Remembers the message ids that a queue has stored within its window.
local Context = require("base/context")
local Keys = require("base/keys")
local Properties = require("base/properties")
local Queue = require("queue/queue")
local command = require("base/command")

local Dedup = {}

local FORGET_PER_CALL = 2000
local FORGET_EVERY_MS = 1000

-- Returns each envelope's message id, the set of those that are remembered, and whether the batch has any repeat.
function Dedup.recall(queue, envelopes)
  local ids, distinct, seen, hasRepeat = {}, {}, {}, false
  local readId = Properties.messageId
  for index = 1, #envelopes do
    local id = readId(envelopes[index])
    if id then
      hasRepeat = hasRepeat or seen[id] ~= nil
      ids[index], distinct[#distinct + 1], seen[id] = id, id, false
    end
  end
  if #distinct > 0 then
    local forgetAt = command("ZMSCORE", Keys.part(queue, "dedup"), unpack(distinct))
    for index = 1, #distinct do
      if forgetAt[index] and tonumber(forgetAt[index]) > Context.now then
        seen[distinct[index]], hasRepeat = true, true
      end
    end
  end
  return ids, seen, hasRepeat
end

-- `ids` may have gaps.
function Dedup.remember(queue, ids)
  local forgetAt = Context.now + queue.settings.dedupWindowMs
  local score, arguments, length = string.format("%d", forgetAt), {}, 0
  for _, id in pairs(ids) do
    arguments[length + 1] = score
    arguments[length + 2] = id
    length = length + 2
  end
  if length > 0 then
    command("ZADD", Keys.part(queue, "dedup"), unpack(arguments))
    queue.state.remembersIds = true
    Queue.wakeAt(queue, forgetAt)
  end
end

function Dedup.forgetOld(queue)
  local key = Keys.part(queue, "dedup")
  local stale = command("ZCOUNT", key, "-inf", Context.now)
  if stale > 0 then
    command("ZREMRANGEBYRANK", key, 0, math.min(stale, FORGET_PER_CALL) - 1)
  end
  local nextTime = tonumber(command("ZRANGE", key, "0", "0", "WITHSCORES")[2])
  queue.state.remembersIds = nextTime and true
  if nextTime then
    Queue.wakeAt(queue, nextTime <= Context.now and Context.now + 1 or nextTime + FORGET_EVERY_MS)
  end
end

return Dedup
