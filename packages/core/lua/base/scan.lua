-- Calls `visit` with each member of one page of an HSCAN, SSCAN or ZSCAN, and its value if it has one. Returns the
-- next page's cursor if there is one.
local Budget = require("base/budget")
local command = require("base/command")

return function(name, key, cursor, visit)
  local page = command(name, key, cursor or "0", "COUNT", "32")
  for index = 1, #page[2], name == "SSCAN" and 1 or 2 do
    Budget.steps = Budget.steps - 1
    visit(page[2][index], page[2][index + 1])
  end
  return page[1] ~= "0" and page[1] or nil
end
