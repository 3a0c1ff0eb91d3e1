-- The facts of the call that is running. Modules outlive a call, so each of these is set anew for it.
local Budget = require("base/budget")
local command = require("base/command")

local Context = {
  -- Redis's time in milliseconds, read once so that it stands still for the whole call on every server version.
  now = 0,
  -- The caller's session or "", its connection's token, and the node's promotion token, which is "" until a failover.
  session = "",
  link = "",
  promotion = "",
  -- The session that this call is clearing away, or "".
  evicted = "",
}

function Context.begin()
  Budget.renew()
  local time = command("TIME")
  Context.evicted = ""
  Context.now = time[1] * 1000 + math.floor(time[2] / 1000)
end

return Context
