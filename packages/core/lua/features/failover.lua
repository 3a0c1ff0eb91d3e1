-- A promoted replica may not have heard of the last deliveries, so its whole backlog counts as redelivered.
local Context = require("base/context")
local Marks = require("base/marks")
local Store = require("store/store")

local Failover = {}

local SERIAL_LEAP = 2 ^ 24

function Failover.notice(queue)
  local state = queue.state
  if Context.promotion ~= state.promotion then
    queue.changed = true
    state.promotion, state.doubtfulUntil = Context.promotion, Store.seal(queue)
    -- The failed primary may have given out refs of delayed messages that never got here, and a cancel could name one.
    state.serial = state.serial + SERIAL_LEAP * (1 + Context.now % 256)
  end
end

-- Flags those of the messages that a primary which has since failed may have delivered.
function Failover.flagDoubtful(queue, messages)
  for _, message in ipairs(messages) do
    if not message.count and Store.enqueuedAt(message.ref) <= queue.state.doubtfulUntil then
      message.marks = Marks.redelivered(message.marks)
    end
  end
end

return Failover
