-- Order per key: one message of a key holds that key's lock, and later ones wait in line behind it.
--
-- The group's cursor cannot skip, so a message that has to wait is read like any other and handed to the reserved
-- consumer "blocked". `locks` maps a key to the ref that holds it. `keyOf` maps that ref back to its key, and a
-- waiting ref to its member in `blocked`, a sorted set whose members order by key and then by arrival.
local Budget = require("base/budget")
local Keys = require("base/keys")
local Pressure = require("features/pressure")
local Properties = require("base/properties")
local Store = require("store/store")
local command = require("base/command")

local Ordering = {}

local PLACE_FORMAT, PLACE_LENGTH = "%014x", 14
local MOST_FIELDS_IN_LIST, LONG_VALUE_BYTES = 32, 65

local function keysOf(queue, messages)
  local keys, present, prefixes = {}, {}, {}
  local readHeader, name = Properties.header, queue.settings.orderedBy
  for index = 1, #messages do
    local value = readHeader(messages[index].envelope, name)
    if value then
      -- The length in front keeps one key from being a prefix of another. Spelling a number is slow.
      prefixes[#value] = prefixes[#value] or #value .. ":"
      keys[index] = prefixes[#value] .. value
      present[#present + 1] = keys[index]
    end
  end
  return keys, present
end

local function append(list, first, second)
  local length = #list
  list[length + 1] = first
  list[length + 2] = second
end

-- Redis keeps a small hash as a list, in which each of many fields costs a search. One long value makes it a table.
local function setFields(key, fieldsAndValues)
  if #fieldsAndValues > 2 * MOST_FIELDS_IN_LIST then
    command("HSET", key, "", string.rep(" ", LONG_VALUE_BYTES), unpack(fieldsAndValues))
    command("HDEL", key, "")
  else
    command("HSET", key, unpack(fieldsAndValues))
  end
end

-- Takes the locks for freshly read messages, and returns those that may be delivered.
function Ordering.admit(queue, messages)
  local keys, present = keysOf(queue, messages)
  if #present == 0 then
    return messages
  end
  local state = queue.state
  local taken, holders = {}, command("HMGET", Keys.part(queue, "locks"), unpack(present))
  for index = 1, #present do
    taken[present[index]] = holders[index]
  end

  local admitted, locks, keyOf, line, waiting = {}, {}, {}, {}, {}
  for index = 1, #messages do
    local message, key = messages[index], keys[index]
    local ref = message.ref
    if key and taken[key] then
      state.serial = state.serial + 1
      local member = key .. string.format(PLACE_FORMAT, state.serial) .. ref
      append(line, "0", member)
      append(keyOf, ref, member)
      waiting[#waiting + 1] = message
      Budget.deliveryBytes = Budget.deliveryBytes - #message.envelope
    else
      admitted[#admitted + 1] = message
      if key then
        taken[key] = ref
        append(locks, key, ref)
        append(keyOf, ref, key)
      end
    end
  end

  setFields(Keys.part(queue, "keyOf"), keyOf)
  if #locks > 0 then
    setFields(Keys.part(queue, "locks"), locks)
    state.locked = state.locked + #locks / 2
  end
  if #waiting > 0 then
    command("ZADD", Keys.part(queue, "blocked"), unpack(line))
    state.blocked = state.blocked + #waiting
    Store.assign(queue, waiting, "blocked")
    Pressure.noteSetAside(queue, #waiting)
  end
  return admitted
end

local function passLocks(queue, successors, members)
  local locks, keyOf, refs = {}, {}, {}
  for key, ref in pairs(successors) do
    append(locks, key, ref)
    append(keyOf, ref, key)
    refs[#refs + 1] = ref
  end
  command("ZREM", Keys.part(queue, "blocked"), unpack(members))
  setFields(Keys.part(queue, "locks"), locks)
  setFields(Keys.part(queue, "keyOf"), keyOf)
  queue.state.blocked = queue.state.blocked - #members
  Store.assign(queue, Store.locate(queue, refs), "returned")
end

-- Frees the locks of messages that have left the queue. The next in line for each key becomes available.
function Ordering.release(queue, refs)
  local state = queue.state
  local keyOf, blocked = Keys.part(queue, "keyOf"), Keys.part(queue, "blocked")
  local successors, members, freed = {}, {}, {}
  for _, key in ipairs(command("HMGET", keyOf, unpack(refs))) do
    local member = key
      and state.blocked > 0
      and command("ZRANGEBYLEX", blocked, "(" .. key, "(" .. key .. "g", "LIMIT", "0", "1")[1]
    if member then
      successors[key] = string.sub(member, #key + PLACE_LENGTH + 1)
      members[#members + 1] = member
    elseif key then
      freed[#freed + 1] = key
    end
  end
  command("HDEL", keyOf, unpack(refs))
  if #freed > 0 then
    command("HDEL", Keys.part(queue, "locks"), unpack(freed))
    state.locked = state.locked - #freed
  end
  if #members > 0 then
    passLocks(queue, successors, members)
  end
end

-- For messages that have been removed: takes them out of their keys' lines, and frees their locks.
function Ordering.forget(queue, messages)
  local keyOf, holders = Keys.part(queue, "keyOf"), {}
  for _, message in ipairs(messages) do
    if message.holder == "blocked" then
      command("ZREM", Keys.part(queue, "blocked"), command("HGET", keyOf, message.ref))
      command("HDEL", keyOf, message.ref)
    elseif message.holder ~= "fresh" then
      holders[#holders + 1] = message.ref
    end
  end
  if #holders > 0 then
    Ordering.release(queue, holders)
  end
end

function Ordering.isInLine(queue, ref)
  return command("HEXISTS", Keys.part(queue, "keyOf"), ref) == 1
end

return Ordering
