-- Reads a catalog's log, in which entry "<counter>-0" holds that version's token, changes and touched tags.
local CatalogLog = {}

-- An entry's size is known only once it is read, and one from an import can be 150 kB.
local PAGE = 6
local MOST_BYTES = 400000

-- The entries from version `counter` on: about `most` of them, or fewer if they are large.
function CatalogLog.from(key, counter, most)
  local rows, bytes, first = {}, 0, counter
  repeat
    local page = redis.call("XRANGE", key, first, "+", "COUNT", PAGE)
    for _, row in ipairs(page) do
      local changes, touched = row[2][4], row[2][6]
      rows[#rows + 1], bytes = row, bytes + #changes + #touched
    end
    first = #page == PAGE and "(" .. page[PAGE][1]
  until not first or #rows >= most or bytes > MOST_BYTES
  return rows
end

return CatalogLog
