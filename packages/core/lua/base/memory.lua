-- How full Redis is, as a share of its limit.
local Context = require("base/context")
local command = require("base/command")

local Memory = {}

-- Stands in for maxmemory, as in the `redis` package.
local MACHINE_SHARE = 0.75
local ROOMY = 0.5
local ROOMY_READING_MS, READING_MS = 50, 2

local usedBytes, limitBytes, readAt = 0, 1, -math.huge

local function read()
  local info = command("INFO", "memory")
  local function field(name)
    return tonumber(string.match(info, "\n" .. name .. ":(%d+)")) or 0
  end
  usedBytes, limitBytes, readAt =
    field("used_memory") - field("mem_not_counted_for_evict"), field("maxmemory"), Context.now
  if limitBytes == 0 then
    limitBytes = field("total_system_memory") * MACHINE_SHARE
  end
end

-- With `bytes` more than Redis holds now.
function Memory.fill(bytes)
  if math.abs(Context.now - readAt) > (usedBytes < ROOMY * limitBytes and ROOMY_READING_MS or READING_MS) then
    read()
  end
  return limitBytes > 0 and (usedBytes + (bytes or 0)) / limitBytes or 0
end

-- Counts bytes that were stored since the last reading.
function Memory.add(bytes)
  usedBytes = usedBytes + bytes
end

return Memory
