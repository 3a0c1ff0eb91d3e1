-- Order per key: one message of a key holds that key's lock, and later ones wait in line behind it.
--
-- The group's cursor cannot skip, so an entry that has to wait is read like any other and handed to the reserved
-- consumer "blocked". `locks` maps a key to the ref that holds it. `keyOf` maps that ref back to its key, and a
-- waiting ref to its member in `blocked`, a sorted set whose members order by key and then by arrival.
local Budget = require("budget")
local Keys = require("keys")
local Lanes = require("lanes")
local Properties = require("properties")

local Ordering = {}

local PLACE_FORMAT, PLACE_LENGTH = "%014x", 14
local MOST_FIELDS_IN_LIST, LONG_VALUE_BYTES = 32, 65

local function keysOf(queue, entries)
  local keys, present, prefixes = {}, {}, {}
  local readHeader, name = Properties.header, queue.settings.orderedBy
  for index = 1, #entries do
    local value = readHeader(entries[index][2][2], name)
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
    redis.call("HSET", key, "", string.rep(" ", LONG_VALUE_BYTES), unpack(fieldsAndValues))
    redis.call("HDEL", key, "")
  else
    redis.call("HSET", key, unpack(fieldsAndValues))
  end
end

-- Takes the locks for freshly read entries, and returns those that may be delivered.
function Ordering.admit(queue, lane, entries)
  local keys, present = keysOf(queue, entries)
  if #present == 0 then
    return entries
  end
  local state = queue.state
  local taken, holders = {}, redis.call("HMGET", Keys.part(queue, "locks"), unpack(present))
  for index = 1, #present do
    taken[present[index]] = holders[index]
  end

  local admitted, locks, keyOf, line, waitingIds = {}, {}, {}, {}, {}
  for index = 1, #entries do
    local entry, key = entries[index], keys[index]
    local ref = Lanes.ref(lane, entry[1])
    if key and taken[key] then
      state.serial = state.serial + 1
      local member = key .. string.format(PLACE_FORMAT, state.serial) .. ref
      append(line, "0", member)
      append(keyOf, ref, member)
      waitingIds[#waitingIds + 1] = entry[1]
      Budget.deliveryBytes = Budget.deliveryBytes - #entry[2][2]
    else
      admitted[#admitted + 1] = entry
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
  if #waitingIds > 0 then
    redis.call("ZADD", Keys.part(queue, "blocked"), unpack(line))
    state.blocked = state.blocked + #waitingIds
    Lanes.claim(queue, lane, "blocked", waitingIds, { "RETRYCOUNT", "0" })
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
  redis.call("ZREM", Keys.part(queue, "blocked"), unpack(members))
  setFields(Keys.part(queue, "locks"), locks)
  setFields(Keys.part(queue, "keyOf"), keyOf)
  queue.state.blocked = queue.state.blocked - #members
  for lane, ids in pairs(Lanes.group(queue, refs)) do
    lane.returned = lane.returned + #ids
    Lanes.claim(queue, lane, "returned", ids)
  end
end

-- Frees the locks of messages that have left the queue. The next in line for each key becomes available.
function Ordering.release(queue, refs)
  local state = queue.state
  local keyOf, blocked = Keys.part(queue, "keyOf"), Keys.part(queue, "blocked")
  local successors, members, freed = {}, {}, {}
  for _, key in ipairs(redis.call("HMGET", keyOf, unpack(refs))) do
    local member = key
      and state.blocked > 0
      and redis.call("ZRANGEBYLEX", blocked, "(" .. key, "(" .. key .. "g", "LIMIT", "0", "1")[1]
    if member then
      successors[key] = string.sub(member, #key + PLACE_LENGTH + 1)
      members[#members + 1] = member
    elseif key then
      freed[#freed + 1] = key
    end
  end
  redis.call("HDEL", keyOf, unpack(refs))
  if #freed > 0 then
    redis.call("HDEL", Keys.part(queue, "locks"), unpack(freed))
    state.locked = state.locked - #freed
  end
  if #members > 0 then
    passLocks(queue, successors, members)
  end
end

-- Takes a waiting message out of its key's line.
function Ordering.leaveLine(queue, ref)
  local keyOf = Keys.part(queue, "keyOf")
  redis.call("ZREM", Keys.part(queue, "blocked"), redis.call("HGET", keyOf, ref))
  redis.call("HDEL", keyOf, ref)
end

return Ordering
