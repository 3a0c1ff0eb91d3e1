#!lua flags=no-writes
-- Tells a process what changed in a catalog since its version, which is "<counter> <token>".
--
-- Keys: the catalog's hash of entries, its log.
-- Arguments: the caller's counter and token, and a scan cursor while it is reloading.
-- Reply: { "changes", more, { counter, token, changes }... }, or, if the log does not lead on from the caller's
--        version, { "reload", counter, token, first page }, or for a scan a page: { cursor, fields and values }.
local CatalogLog = require("base/catalog-log")

local MOST_COMMITS = 36

return function(keys, args)
  local entries, log = keys[1], keys[2]
  local counter, token, cursor = args[1], args[2], args[3]

  local function scan(from)
    return redis.call("HSCAN", entries, from, "COUNT", "500")
  end

  if cursor then
    return scan(cursor)
  end

  local head = redis.call("HMGET", entries, "counter", "token")
  local currentCounter, currentToken = head[1] or "0", head[2] or ""
  if currentToken == token then
    return { "changes", 0 }
  end

  local rows = CatalogLog.from(log, counter, MOST_COMMITS)
  if not rows[2] or rows[1][2][2] ~= token then
    return { "reload", currentCounter, currentToken, scan("0") }
  end
  local reply = { "changes", rows[#rows][2][2] ~= currentToken and 1 or 0 }
  for index = 2, #rows do
    reply[index + 1] = { string.match(rows[index][1], "^%d+"), rows[index][2][2], rows[index][2][4] }
  end
  return reply
end
