-- A large body is a string key of its own, so that its bytes never pass through Lua.
local Keys = require("keys")

local Bodies = {}

local function index(queue)
  return Keys.part(queue, "bodies")
end

local function register(queue, ref)
  redis.call("SADD", index(queue), ref)
  queue.state.large = queue.state.large + 1
end

-- Gives the message the body that its publisher staged: `staged.uses` counts the queues that still want it.
function Bodies.adopt(queue, ref, staged)
  local key = Keys.body(queue, ref)
  staged.uses = staged.uses - 1
  if staged.uses == 0 then
    redis.call("RENAME", staged.key, key)
  else
    redis.call("COPY", staged.key, key, "REPLACE")
  end
  redis.call("PERSIST", key)
  register(queue, ref)
end

-- Forgets the message's body and returns its key, for the caller to rename.
function Bodies.detach(queue, ref)
  redis.call("SREM", index(queue), ref)
  queue.state.large = queue.state.large - 1
  return Keys.body(queue, ref)
end

-- Deletes the bodies of those among `refs` that have one.
function Bodies.delete(queue, refs)
  for position, isLarge in ipairs(redis.call("SMISMEMBER", index(queue), unpack(refs))) do
    if isLarge == 1 then
      redis.call("UNLINK", Bodies.detach(queue, refs[position]))
    end
  end
end

-- Deletes some bodies of a deleted queue, and says whether that was all of them.
function Bodies.sweep(queue)
  for _, ref in ipairs(redis.call("SPOP", index(queue), 256)) do
    redis.call("UNLINK", Keys.body(queue, ref))
  end
  return redis.call("EXISTS", index(queue)) == 0
end

return Bodies
