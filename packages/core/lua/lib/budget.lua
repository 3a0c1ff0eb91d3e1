-- Bounds the work of one call. Whatever does not fit is left due, and the next call carries on.
local Budget = {
  -- Messages handled one at a time: expired, requeued, dropped, released.
  chores = 600,
  deliveries = 1024,
  deliveryBytes = 1048576,
}

local PAGE = 64
local BYTES_PER_CHORE = 2048

function Budget.spend(envelope, count)
  Budget.chores = Budget.chores - (count or 1) - math.floor(#envelope / BYTES_PER_CHORE)
end

-- A call may remove as much as it adds, or length limits and TTLs would fall behind a fast publisher.
function Budget.earn(envelope, count)
  Budget.chores = Budget.chores + count + math.floor(#envelope / BYTES_PER_CHORE)
end

-- How many messages to read next, when `wanted` remain.
function Budget.page(wanted)
  return math.min(wanted or PAGE, PAGE, Budget.chores)
end

return Budget
