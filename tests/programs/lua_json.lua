-- Has dkjson write and read a document as many times as it is told.
local json = require "dkjson"
local records = {}
for i = 1, 200 do
  records[i] = {id = i, name = "record \"" .. i .. "\"\n", tags = {"a", "b", i / 7}, more = {ok = true}}
end
for _ = 1, tonumber(arg[1]) do
  assert(#json.decode(json.encode(records, {indent = true})) == #records)
end
