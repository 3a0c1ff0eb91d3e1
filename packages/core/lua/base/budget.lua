-- Bounds the work of one call. Whatever does not fit is left due, and the next call carries on.
local Budget = {
  -- Messages handled one at a time: expired, requeued, dropped, released.
  steps = 0,
  deliveries = 0,
  deliveryBytes = 0,
  -- See command.lua.
  commands = 0,
}

local PAGE = 64
local BYTES_PER_STEP = 2048

-- Far more than any operation needs.
function Budget.renewCommands()
  Budget.commands = 300000
end

function Budget.renew()
  Budget.steps, Budget.deliveries, Budget.deliveryBytes = 600, 1024, 1048576
  Budget.renewCommands()
end

function Budget.spend(envelope, count)
  Budget.steps = Budget.steps - (count or 1) - math.floor(#envelope / BYTES_PER_STEP)
end

-- A call may remove as much as it adds, or length limits and TTLs would fall behind a fast publisher.
function Budget.earn(envelope, count)
  Budget.steps = Budget.steps + count + math.floor(#envelope / BYTES_PER_STEP)
end

-- How many messages to read next, when `wanted` remain.
function Budget.page(wanted)
  return math.min(wanted or PAGE, PAGE, Budget.steps)
end

return Budget
