#!lua flags=allow-oom
-- Applies changes to a catalog, unless something that they were worked out from has changed since.
--
-- Keys: the catalog's hash of entries, its log.
-- Arguments: the counter and token of the version that was read; the new token; the changes as JSON ([field, value]
--       sets, [field] deletes); what was read and what is touched, as JSON lists of tags, where reading "*" conflicts
--       with any commit; and the channel on which to announce the commit, or "".
-- Reply: "conflict", or the commits from the version that was read up to this one, as { counter, token, changes }.
local CatalogLog = require("base/catalog-log")

local LOG_LENGTH = 1000
local MOST_OVERTAKING = 100

return function(keys, args)
  local entries, log = keys[1], keys[2]
  local counter, token, newToken, changes, read, touched, channel = unpack(args)

  local head = redis.call("HMGET", entries, "counter", "token")
  local currentCounter, currentToken = tonumber(head[1]) or 0, head[2] or ""
  local commits = {}

  if currentToken ~= token then
    local rows = CatalogLog.from(log, counter, MOST_OVERTAKING)
    local first = counter == "0" and 1 or 2
    if not rows[1] or (first == 2 and rows[1][2][2] ~= token) or (first == 1 and rows[1][1] ~= "1-0") then
      return "conflict"
    end
    local wasRead = {}
    for _, tag in ipairs(cjson.decode(read)) do
      wasRead[tag] = true
    end
    for index = first, #rows do
      local fields = rows[index][2]
      commits[#commits + 1] = { string.match(rows[index][1], "^%d+"), fields[2], fields[4] }
      if fields[2] == newToken then
        -- A repeat writes too, or the WAIT behind it would cover nothing.
        redis.call("HSET", entries, "token", currentToken)
        return commits
      elseif wasRead["*"] then
        return "conflict"
      end
      for _, tag in ipairs(cjson.decode(fields[6])) do
        if wasRead[tag] then
          return "conflict"
        end
      end
    end
    if rows[#rows][2][2] ~= currentToken then
      return "conflict"
    end
  end

  for _, change in ipairs(cjson.decode(changes)) do
    if change[2] then
      redis.call("HSET", entries, change[1], change[2])
    else
      redis.call("HDEL", entries, change[1])
    end
  end
  local newCounter = string.format("%d", currentCounter + 1)
  redis.call("HSET", entries, "counter", newCounter, "token", newToken)
  local fields = { "token", newToken, "changes", changes, "touched", touched }
  redis.call("XADD", log, "MAXLEN", "~", LOG_LENGTH, newCounter .. "-0", unpack(fields))
  if channel ~= "" then
    redis.call("SPUBLISH", channel, "")
  end
  commits[#commits + 1] = { newCounter, newToken, changes }
  return commits
end
