-- A wrk script that asks for URLs that never repeat. Every tenth request is for a real route.
-- Arguments: a number that differs from one run to the next, and then the real routes' paths.

local run, paths, count = 0, {}, 0
local shapes = { "/demo/%s", "/demo/%s/index.php", "/demo/shop/%s", "/demo/api/%s/export", "/demo/a/b/%s/c" }

-- Spells a number with the letters from k to z, so that it does not look like an id.
local function word(number)
  local letters = ""
  while number > 0 do
    letters = letters .. string.char(string.byte("k") + number % 16)
    number = math.floor(number / 16)
  end
  return letters
end

function init(arguments)
  run = tonumber(table.remove(arguments, 1))
  paths = arguments
end

function request()
  count = count + 1
  if count % 10 == 0 then
    return wrk.format("GET", paths[count / 10 % #paths + 1])
  end
  return wrk.format("GET", shapes[count % #shapes + 1]:format(word(count * 1000 + run)))
end
