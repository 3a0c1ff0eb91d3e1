#!lua
-- Stores a batch of published messages; see accept.lua. Without allow-oom, a full Redis refuses it before it starts.
local Accept = require("accept")
local Call = require("call")

return Call.run(function(request)
  return Accept.batch(request, {})
end)
