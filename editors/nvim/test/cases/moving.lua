-- The lists and the jumps.
local common = require("common")
local harness = require("harness")

local CONFLICT, DIVERGENT, HOTTEST = common.CONFLICT, common.DIVERGENT, common.HOTTEST
local open_tour = common.open_tour
local test = harness.test

test("the advice fills the quickfix list, and only its items are jumps", function(editor)
  open_tour(editor)
  editor:command("PtxAdvice")
  editor:expect_screen("|| drift: %S")
  local lines = editor:lua([[
    return vim.iter(vim.fn.getqflist()):map(function(entry) return entry.valid == 1 and entry.lnum or nil end):totable()
  ]])
  assert(vim.list_contains(lines, CONFLICT) and vim.list_contains(lines, HOTTEST), vim.inspect(lines))
  editor:command("cc 2 | cnext")
  editor:expect_line(lines[2])
end)

test("source and PTX open beside each other, and the cursor in one marks the other", function(editor)
  open_tour(editor)
  local ptx = editor:lua("return vim.fn.bufnr()")
  local function expect_marked(bufnr, line)
    harness.eventually(function()
      return editor:marks("matches", bufnr)[line] ~= nil
    end, true)
  end
  editor:command(CONFLICT .. " | PtxCounterpart")
  editor:expect("vim.fn.expand('%:t') .. ':' .. vim.fn.line('.') .. ' ' .. vim.fn.winnr('$')", "^tour.cu:20 2$")
  local source = editor:lua("return vim.fn.bufnr()")
  expect_marked(ptx, CONFLICT)

  editor:type("39G")
  expect_marked(ptx, HOTTEST)
  assert(not editor:marks("matches", ptx)[CONFLICT])
  editor:expect_screen("%[%%rd4%+12%]")
  editor:command("PtxCounterpart")
  editor:expect_line(HOTTEST)
  editor:type(DIVERGENT .. "G")
  expect_marked(source, 30)
end)

test("hot lines and kernels fill the quickfix list", function(editor)
  open_tour(editor)
  for metric, line in pairs({ [""] = HOTTEST, ["bank-conflicts"] = CONFLICT, divergence = DIVERGENT }) do
    editor:command("PtxHotLines " .. metric)
    editor:expect("vim.bo.buftype", "quickfix")
    editor:command("cfirst | cclose")
    editor:expect_line(line)
  end
  editor:command("PtxKernels")
  editor:expect("#vim.fn.getqflist()", 4)
  editor:command("cfirst")
  editor:expect("vim.fn.getline('.')", "%.entry")
end)

test("the maps step through hot lines", function(editor)
  open_tour(editor)
  editor:command("nmap ]h <Plug>(ptx-next-hot)")
  editor:command("nmap [h <Plug>(ptx-previous-hot)")
  editor:type(HOTTEST .. "G]h")
  editor:expect_line(HOTTEST + 1)
  editor:type("[h")
  editor:expect_line(HOTTEST)
end)
