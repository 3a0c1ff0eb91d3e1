-- Records what each session has in this partition, so that it can be cleared away when the session dies.
-- A holding is "<queue id>/<subscription id>", or "<queue id>/" for an exclusive queue.
local Keys = require("base/keys")
local command = require("base/command")

local Holdings = {}

function Holdings.add(session, queueId, subscriptionId)
  command("SADD", Keys.sessions, session)
  command("SADD", Keys.holdings(session), queueId .. "/" .. (subscriptionId or ""))
end

function Holdings.remove(session, queueId, subscriptionId)
  command("SREM", Keys.holdings(session), queueId .. "/" .. (subscriptionId or ""))
  if command("EXISTS", Keys.holdings(session)) == 0 then
    command("SREM", Keys.sessions, session)
  end
end

-- Returns { queue, subscription? }, as ids.
function Holdings.parse(holding)
  local queueId, subscriptionId = string.match(holding, "^([^/]+)/(.*)$")
  return { queue = queueId, subscription = subscriptionId ~= "" and subscriptionId or nil }
end

return Holdings
