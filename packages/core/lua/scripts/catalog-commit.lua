#!lua flags=allow-oom
-- Applies changes to a catalog if it is still at the version that they were worked out from.
--
-- KEYS: the catalog's hash of entries, its log.
-- ARGV: the expected counter and token, the new token, the changes as JSON ([field, value] sets, [field] deletes),
--       and the channel on which to announce them, or "".
-- Reply: "committed", also for a repeat, or "conflict".
local entries, log = KEYS[1], KEYS[2]
local counter, token, newToken, changes, channel = tonumber(ARGV[1]), ARGV[2], ARGV[3], ARGV[4], ARGV[5]

local LOG_LENGTH = 1000

local currentToken = redis.call("HGET", entries, "token") or ""
if currentToken ~= token then
  local successor = redis.call("XRANGE", log, counter + 1, counter + 1)[1]
  if not successor or successor[2][2] ~= newToken then
    return "conflict"
  end
  -- A repeat writes too, or the WAIT behind it would cover nothing.
  redis.call("HSET", entries, "token", currentToken)
  return "committed"
end

for _, change in ipairs(cjson.decode(changes)) do
  if change[2] then
    redis.call("HSET", entries, change[1], change[2])
  else
    redis.call("HDEL", entries, change[1])
  end
end
redis.call("HSET", entries, "counter", counter + 1, "token", newToken)
redis.call(
  "XADD",
  log,
  "MAXLEN",
  "~",
  LOG_LENGTH,
  string.format("%d-0", counter + 1),
  "token",
  newToken,
  "changes",
  changes
)
if channel ~= "" then
  redis.call("SPUBLISH", channel, "")
end
return "committed"
