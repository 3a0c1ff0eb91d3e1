#!lua
-- Stores a batch of published messages; see accept.lua. Without allow-oom, a full Redis refuses it before it starts.
-- With `guard`, { key, token }, it stores nothing and answers { outdated = true } unless that catalog is at that
-- version. The catalog is in another slot, so there is no guard on a Cluster.
local Accept = require("accept")
local Call = require("call")

return Call.run(function(request)
  local guard = request.guard
  if guard and redis.call("HGET", guard.key, "token") ~= guard.token then
    return { outdated = true }
  end
  return Accept.batch(request, {})
end)
