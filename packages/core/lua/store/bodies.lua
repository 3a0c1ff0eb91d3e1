-- A large body is a string key of its own, so that its bytes never pass through Lua. The set `bodies` lists their refs.
--
-- A body on its way into a queue is { key, uses }, where `uses` counts the queues that still want it.
local Keys = require("base/keys")
local command = require("base/command")

local Bodies = {}

function Bodies.key(queue, ref)
  return queue.key .. ":body:" .. ref
end

function Bodies.adopt(queue, ref, body)
  local key = Bodies.key(queue, ref)
  body.uses = body.uses - 1
  if body.uses == 0 then
    command("RENAME", body.key, key)
  else
    command("COPY", body.key, key, "REPLACE")
  end
  command("PERSIST", key)
  command("SADD", Keys.part(queue, "bodies"), ref)
  queue.state.large = queue.state.large + 1
end

-- Deletes the bodies of those among `refs` that have one. A body may have been renamed, for use elsewhere.
function Bodies.delete(queue, refs)
  local index, keys, large = Keys.part(queue, "bodies"), {}, {}
  for position, isLarge in ipairs(command("SMISMEMBER", index, unpack(refs))) do
    if isLarge == 1 then
      large[#large + 1], keys[#keys + 1] = refs[position], Bodies.key(queue, refs[position])
    end
  end
  if #large > 0 then
    command("UNLINK", unpack(keys))
    queue.state.large = queue.state.large - command("SREM", index, unpack(large))
  end
end

-- Deletes some bodies of a deleted queue, and says whether that was all of them.
function Bodies.sweep(queue)
  local index = Keys.part(queue, "bodies")
  for _, ref in ipairs(command("SRANDMEMBER", index, 256)) do
    command("UNLINK", Bodies.key(queue, ref))
    command("SREM", index, ref)
  end
  return command("EXISTS", index) == 0
end

return Bodies
