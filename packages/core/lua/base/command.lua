-- Runs a Redis command. A function that has written cannot be killed, so this also ends any loop that damaged data
-- would keep going: the operation fails, and its queue is repaired.
local Budget = require("base/budget")

local call = redis.call

return function(...)
  local left = Budget.commands - 1
  Budget.commands = left
  if left < 0 then
    error("the operation ran more commands than any should need")
  end
  return call(...)
end
