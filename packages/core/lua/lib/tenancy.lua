-- Records what each session has in this partition, so that it can be cleared away when the session dies.
-- A holding is "<queue id>/<subscription id>", or "<queue id>/" for an exclusive queue.
local Keys = require("keys")

local Tenancy = {}

function Tenancy.add(session, queueId, subscriptionId)
  redis.call("SADD", Keys.sessions, session)
  redis.call("SADD", Keys.tenancy(session), queueId .. "/" .. (subscriptionId or ""))
end

function Tenancy.remove(session, queueId, subscriptionId)
  redis.call("SREM", Keys.tenancy(session), queueId .. "/" .. (subscriptionId or ""))
  if redis.call("EXISTS", Keys.tenancy(session)) == 0 then
    redis.call("SREM", Keys.sessions, session)
  end
end

-- Returns the queue id and the subscription id, if any.
function Tenancy.parse(holding)
  local queueId, subscriptionId = string.match(holding, "^([^/]+)/(.*)$")
  return queueId, subscriptionId ~= "" and subscriptionId or nil
end

return Tenancy
