#!lua
-- Stores a batch of published messages. Without allow-oom, a full Redis refuses it before it starts.
--
-- Request: { targets = { { queue, envelopes } }, guard?, bodies?, once? }
--   `envelopes` lists positions among the call's envelopes.
--   `guard`, { key, token }, is the version of the catalog that the batch was routed by.
--   `bodies` lists the large bodies that were staged, as { position, key, uses }.
--   `once` has tokens by position; see features/once.lua. No envelope is then a pack.
-- Result: { outdated = true } or { missingBody = true }, with nothing stored. Otherwise { exceptions? }, which has by
--   target, counted from 0, an operation's status or { refused }, the messages that the queue turned away.
local Call = require("queue/call")
local Enqueue = require("queue/enqueue")
local Flow = require("queue/flow")
local Once = require("features/once")
local Operation = require("queue/operation")
local Screening = require("features/screening")
local command = require("base/command")

local NONE = {}

local function add(queue, positions, bodies)
  if Screening.applies(queue.settings) then
    return Screening.add(queue, positions, bodies)
  end
  for index = 1, #positions do
    Enqueue.add(queue, Call.envelope(positions[index]), bodies[positions[index]])
  end
end

local store = Operation.define(function(queue, target, request)
  local refused
  if request.once then
    refused = Once.add(queue, target.envelopes, request.once, function(positions)
      return add(queue, positions, request.bodies)
    end)
  else
    refused = add(queue, target.envelopes, request.bodies)
  end
  Flow.advance(queue)
  return refused and { refused = refused }
end)

-- Nil if one has expired.
local function byPosition(staged)
  local bodies = {}
  for _, body in ipairs(staged) do
    if command("EXISTS", body.key) == 0 then
      return nil
    end
    bodies[body.position] = body
  end
  return bodies
end

return Call.define(function(request)
  local guard, staged, result = request.guard, request.bodies or NONE, {}
  request.bodies = staged == NONE and NONE or byPosition(staged)
  if guard and command("HGET", guard.key, "token") ~= guard.token then
    result.outdated = true
  elseif not request.bodies then
    result.missingBody = true
  else
    for index = 1, #request.targets do
      local exception = store(request.targets[index], request)
      if exception then
        result.exceptions = result.exceptions or {}
        result.exceptions[tostring(index - 1)] = exception
      end
    end
  end
  for index = 1, #staged do
    if staged[index].uses > 0 then
      command("UNLINK", staged[index].key)
    end
  end
  return result
end)
