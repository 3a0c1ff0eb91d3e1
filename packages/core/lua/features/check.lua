-- Compares a queue's counters with what it really holds, in one short step that needs no pause in its traffic.
local Keys = require("base/keys")
local Queue = require("queue/queue")
local Store = require("store/store")
local command = require("base/command")

local Check = {}

local function checkHolders(queue, held)
  local state, total = queue.state, 0
  for holder, count in pairs(held) do
    if holder ~= "waiting" and holder ~= "blocked" then
      local packed = command("HGET", queue.key, "s:" .. holder)
      local subscription = queue.subscriptions[holder] or packed and cmsgpack.unpack(packed)
      if not subscription or subscription.held ~= count then
        return "what one of its consumers holds"
      end
      total = total + count
    end
  end
  if total ~= state.held then
    return "its count of unacknowledged messages"
  elseif (held.waiting or 0) ~= state.waiting or command("ZCARD", Keys.part(queue, "retries")) ~= state.waiting then
    return "its count of retrying messages"
  elseif (held.blocked or 0) ~= state.blocked or command("ZCARD", Keys.part(queue, "blocked")) ~= state.blocked then
    return "its count of messages behind their ordering keys"
  end
end

local function checkRest(queue)
  local state = queue.state
  if command("HLEN", Keys.part(queue, "locks")) ~= state.locked then
    return "its count of ordering keys"
  elseif command("ZCOUNT", Keys.part(queue, "subscriptions"), "-inf", "(+inf") ~= state.consumers then
    return "its count of consumers"
  elseif state.readyBytes < 0 or (state.readyBytes > 0 and Queue.ready(queue) == 0) then
    return "its count of bytes"
  elseif state.delayed + state.waiting > 0 and not state.dueAt then
    return "its next timer"
  elseif queue.savedDueAt and tonumber(command("ZSCORE", Keys.due, queue.id)) ~= queue.savedDueAt then
    return "its next timer"
  end
end

-- Names the first counter that is wrong, if any is.
function Check.run(queue)
  local mismatch, held = Store.recount.check(queue)
  return mismatch or checkHolders(queue, held) or checkRest(queue)
end

return Check
