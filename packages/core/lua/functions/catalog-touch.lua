#!lua flags=allow-oom
-- Writes to a catalog without changing it, which gives the WAIT behind this call something to cover.
--
-- Keys: the catalog's hash of entries.
return function(keys)
  local token = redis.call("HGET", keys[1], "token")
  return token and redis.call("HSET", keys[1], "token", token)
end
