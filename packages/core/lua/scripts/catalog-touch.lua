#!lua flags=allow-oom
-- Writes to a catalog without changing it, which gives the WAIT behind this call something to cover.
--
-- KEYS: the catalog's hash of entries.
local token = redis.call("HGET", KEYS[1], "token")
return token and redis.call("HSET", KEYS[1], "token", token)
