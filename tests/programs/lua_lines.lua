-- Three quarters of the time are in the second loop, nearly all of that in a call that is inlined.
local function step(x, i)
  if i < 0 then return 0 end
  return (x * 31 + i) % 65521
end
local function work(count)
  local x = 0
  for i = 1, count do x = (x * 31 + i) % 65521 end
  for i = 1, 3 * count do x = step(x, i) end
  return x
end
while os.clock() < 0.6 do work(20000) end
