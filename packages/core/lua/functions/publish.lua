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
local Cache = require("base/cache")
local Call = require("queue/call")
local Enqueue = require("queue/enqueue")
local Flow = require("queue/flow")
local Gathering = require("features/gathering")
local Once = require("features/once")
local Operation = require("queue/operation")
local Screening = require("features/screening")
local command = require("base/command")

local NONE = {}
local PLAIN = { bodies = NONE }
local LONGEST_CACHED_REQUEST = 256

local function add(queue, positions, bodies)
  if Screening.applies(queue.settings) then
    return Screening.add(queue, positions, bodies)
  end
  for index = 1, #positions do
    Enqueue.add(queue, Call.envelope(positions[index]), bodies[positions[index]])
  end
end

local store = Operation.define(function(queue, target, call)
  local refused
  if call.once then
    refused = Once.add(queue, target.envelopes, call.once, function(positions)
      return add(queue, positions, call.bodies)
    end)
  else
    refused = add(queue, target.envelopes, call.bodies)
  end
  local advance = queue.state.quick and Gathering.advance or Flow.advance
  advance(queue)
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

local function storeAll(targets, call)
  local exceptions
  for index = 1, #targets do
    local exception = store(targets[index], call)
    if exception then
      exceptions = exceptions or {}
      exceptions[tostring(index - 1)] = exception
    end
  end
  return exceptions and { exceptions = exceptions } or NONE
end

local function publish(request)
  local guard, staged = request.guard, request.bodies or NONE
  local call = (request.bodies or request.once) and { bodies = byPosition(staged), once = request.once } or PLAIN
  local result
  if guard and command("HGET", guard.key, "token") ~= guard.token then
    result = { outdated = true }
  else
    result = call.bodies and storeAll(request.targets, call) or { missingBody = true }
  end
  for index = 1, #staged do
    if staged[index].uses > 0 then
      command("UNLINK", staged[index].key)
    end
  end
  return result
end

-- A publisher that sends one message at a time makes the same request again and again. One with bodies is changed here,
-- so it cannot be shared.
return Call.define(publish, function(json)
  return #json <= LONGEST_CACHED_REQUEST and not string.find(json, '"bodies"', 1, true) and Cache.constant(json)
    or cjson.decode(json)
end)
