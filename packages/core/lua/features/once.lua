-- Stores a message that has a token once in each queue, whoever sends it within ten minutes. The partition's sorted set
-- `once` has "<queue id> <token>" by the time at which it is forgotten.
local Context = require("base/context")
local Keys = require("base/keys")
local command = require("base/command")

local Once = {}

local LIFE_MS = 600000
local FORGET_PER_CALL = 2000

-- Calls `add` with each of the positions whose message is new to the queue, as a list of one. `tokens` has a token
-- for each position, as text. Returns the messages that were refused, if any, counted from 0.
function Once.add(queue, positions, tokens, add)
  local stale, refused = command("ZCOUNT", Keys.once, "-inf", Context.now), nil
  if stale > 0 then
    command("ZREMRANGEBYRANK", Keys.once, 0, math.min(stale, FORGET_PER_CALL) - 1)
  end
  for index, position in ipairs(positions) do
    local token = tokens[tostring(position)]
    local member = token and queue.id .. " " .. token
    if not (member and command("ZSCORE", Keys.once, member)) and add({ position }) then
      refused = refused or {}
      refused[#refused + 1] = index - 1
    elseif member then
      -- A repeat renews the token, since its sender may go on for hours while another queue refuses the message.
      command("ZADD", Keys.once, Context.now + LIFE_MS, member)
    end
  end
  command("PEXPIRE", Keys.once, LIFE_MS)
  return refused
end

return Once
