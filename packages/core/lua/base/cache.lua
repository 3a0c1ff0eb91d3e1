-- Saves decoding what an earlier call has decoded or encoded. Each table is found by the very bytes that Redis holds,
-- so none can be out of date, whoever wrote those.
local Cache = {}

local MOST_ENTRIES = 2000
local pack, unpackRecord, decodeJson = cmsgpack.pack, cmsgpack.unpack, cjson.decode

local tables, count = {}, 0

function Cache.clear()
  tables, count = {}, 0
end

local function keep(bytes, value)
  if count >= MOST_ENTRIES then
    Cache.clear()
  end
  tables[bytes], count = value, count + 1
  return value
end

-- For JSON that nobody changes.
function Cache.constant(json)
  return tables[json] or keep(json, decodeJson(json))
end

-- The caller may change the record, so it leaves the cache.
function Cache.decode(packed)
  local record = tables[packed]
  if not record then
    return unpackRecord(packed)
  end
  tables[packed], count = nil, count - 1
  return record
end

-- The record must not be changed after this, unless the cache is cleared.
function Cache.encode(record)
  local packed = pack(record)
  keep(packed, record)
  return packed
end

return Cache
