-- What surrounds every call to a partition, and makes it safe to repeat.
--
-- Keys: the partition's gate.
-- Arguments: the caller's session or "", the id of its series of calls or "", the call's number in that series, the
--            connection's token, the node's promotion token, the request as JSON, then any envelopes.
-- Reply: the result as JSON, the caller's batches of deliveries, and any envelopes that the result refers to.
--
-- A series has one call in flight. Its record keeps the last number and result, so a repeat is answered from the
-- record, and a copy that was overtaken is refused.
local Batches = require("queue/batches")
local Context = require("base/context")
local Keys = require("base/keys")
local Queue = require("queue/queue")
local Repair = require("features/repair")
local command = require("base/command")

local Call = {}

local LEADING_ARGUMENTS = 6
-- Well past the longest deadline, after which no repeat is sent.
local RECORD_LIFE_MS = "600000"
local NONE = {}

local arguments, attachments

-- One of the call's envelopes, counted from 1.
function Call.envelope(position)
  return arguments[LEADING_ARGUMENTS + position]
end

function Call.attach(envelope)
  attachments = attachments == NONE and {} or attachments
  attachments[#attachments + 1] = envelope
end

local function recall(key, number)
  local last, result = string.match(command("GET", key) or "0 ", "^(%d+) (.*)$")
  if last == number then
    return result
  elseif #last > #number or (#last == #number and last > number) then
    error(redis.error_reply("STALE a later call of this series has run"))
  end
end

local function commit(queue, ownBatches)
  if not queue.deleted then
    Queue.save(queue)
  end
  Batches.send(queue, ownBatches)
end

-- Saves every queue, whatever becomes of the others. Returns the caller's batches.
local function commitAll()
  local ownBatches, failure = {}, nil
  for _, queue in pairs(Queue.loaded) do
    if queue.changed then
      local isSaved, cause = pcall(commit, queue, ownBatches)
      if not isSaved then
        Repair.schedule(queue, cause)
        failure = not pcall(commit, queue, ownBatches) and cause or failure
      end
    end
  end
  if Queue.keeperWorkAt then
    -- Only a hint: the keeper also looks by itself.
    pcall(command, "SPUBLISH", Keys.wake, math.max(0, Queue.keeperWorkAt - Context.now))
  end
  return failure and error(failure) or ownBatches
end

-- Makes a function for Redis out of one that turns a request into a result. `decode` reads the request.
function Call.define(handle, decode)
  decode = decode or cjson.decode
  return function(keys, args)
    Context.begin()
    Keys.enter(keys[1])
    Queue.beginCall()
    arguments, attachments = args, NONE
    Context.session, Context.link, Context.promotion = args[1], args[4], args[5]

    local recordKey, number = args[2] ~= "" and Keys.callRecord(args[2]), args[3]
    local result, ownBatches = recordKey and recall(recordKey, number), nil
    if not result then
      local isHandled, outcome = pcall(handle, decode(args[6]))
      ownBatches = commitAll()
      result = cjson.encode(isHandled and outcome or error(outcome))
    end
    -- A repeat writes too, or the WAIT behind it would cover nothing.
    if recordKey then
      command("SET", recordKey, number .. " " .. result, "PX", RECORD_LIFE_MS)
    end
    arguments = nil
    return { result, ownBatches or NONE, attachments }
  end
end

-- For requests that are lists of { op = name, ... }. One that fails does not stop the others.
function Call.defineEach(operations)
  return Call.define(function(requests)
    local results = {}
    for index = 1, #requests do
      local isDone, result = pcall(operations[requests[index].op], requests[index])
      results[index] = isDone and result or { status = "failed", error = tostring(result) }
    end
    return results
  end)
end

return Call
