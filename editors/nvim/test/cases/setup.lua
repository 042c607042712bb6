-- Starting the server, the files that it leaves alone, and the help.
local common = require("common")
local harness = require("harness")

local PTX, CONFLICT, SIGNS = common.PTX, common.CONFLICT, common.SIGNS
local open, open_tour = common.open, common.open_tour
local test = harness.test

test("a second project joins the same server", function(editor)
  open_tour(editor)
  local other = vim.fn.tempname()
  vim.fn.mkdir(other .. "/.git", "p")
  harness.run({ harness.server, "demo", other .. "/runs" })
  editor:command("edit " .. other .. "/runs/" .. PTX)
  editor:expect_hint(CONFLICT, "32%-way")
  editor:expect("#vim.lsp.get_clients()", 1)
  editor:expect("#vim.lsp.buf.list_workspace_folders()", 2)
end)

test("bad arguments are explained", function(editor)
  open_tour(editor)
  for command, message in pairs({
    ["PtxHottest first"] = "a number from 1",
    ["PtxHotLines speed"] = "Choose from cost, dram",
    ["PtxLaunch -1"] = "a number from 0",
    ["PtxLaunch"] = "Nsight Compute report",
    ["PtxProfile absent.txt"] = "absent%.txt",
  }) do
    editor:command(command)
    editor:expect_message(message)
  end
  editor:command("enew | PtxHottest")
  editor:expect_message("Open a PTX file")
end)

test("a Python file that no profile covers is left as it was", function(editor)
  open(editor, "train.py")
  editor:expect_state("none")
  editor:expect("vim.lsp.inlay_hint.is_enabled({ bufnr = 0 })", false)
  editor:expect("require('ptx-lsp').statusline()", "^$")
end)

test("hints.source = false keeps the server off source files", function(editor)
  open(editor, "before/tour.cu", { settings = { hints = { source = false } } })
  editor:command("edit " .. PTX)
  editor:expect_state("exact")
  editor:expect("#vim.lsp.get_clients({ bufnr = vim.fn.bufnr('#') })", 0)
end)

test("the tour opens from an empty editor", function(editor)
  editor:lua("require('ptx-lsp').setup()")
  editor:command("PtxTour")
  editor:expect_hint(CONFLICT, "32%-way")
end)

test("C++ with no device code is left to its own server", function(editor)
  open(editor, "plain.cpp")
  editor:command("edit " .. PTX)
  editor:expect_state("exact")
  editor:expect("#vim.lsp.get_clients({ bufnr = vim.fn.bufnr('#') })", 0)
end)

test("vim.lsp.enable alone gives hints", function(editor)
  editor:lua("vim.lsp.enable('ptx_lsp'); vim.lsp.inlay_hint.enable()")
  editor:command("edit " .. PTX .. " | " .. CONFLICT)
  editor:expect_screen("%[%%r21%]; 27%% · 32%-way bank conflict · 411 cy")
end)

test("a missing server is reported with its remedy", function(editor)
  open(editor, PTX, { cmd = { "no-such-ptx-lsp" } })
  editor:expect_message("cannot find the program no%-such%-ptx%-lsp%. Put it on PATH")
  editor:command("checkhealth ptx-lsp")
  editor:expect_screen("ERROR cannot find the program")
end)

test("a stopped server leaves no heat, and :edit restarts it", function(editor)
  open_tour(editor)
  editor:expect(SIGNS .. " > 0", true)
  editor:lua("vim.lsp.get_clients()[1]:stop(true)")
  editor:expect(SIGNS, 0)
  editor:command("edit")
  editor:expect_hint(CONFLICT, "32%-way")
end)

test("checkhealth names the server and the profile", function(editor)
  open_tour(editor)
  editor:command("checkhealth ptx-lsp")
  editor:expect_screen("OK ptx%-lsp %d.*gpgpu_inst_stats%.txt %(exact%)")
end)

test("the help has a tag for every command", function(editor)
  editor:lua("require('ptx-lsp').setup()")
  local commands = editor:lua("return vim.fn.getcompletion('Ptx', 'command')")
  assert(#commands > 0)
  for _, command in ipairs(commands) do
    editor:command("help :" .. command)
    editor:expect("vim.fn.getline('.')", "%*:" .. command .. "%*")
  end
end)

test("the help's tree-sitter steps give colours", function(editor)
  local help = table.concat(vim.fn.readfile(harness.plugin .. "/doc/ptx-lsp.txt"), "\n")
  local steps = help:match(">sh\n(.-)\n<"):gsub("~", vim.fn.tempname())
  harness.run({ "sh", "-ec", 'cd "$0/../.."\n' .. steps, harness.plugin })
  editor:lua("vim.opt.runtimepath:append(...)", steps:match("site=(%S+)"))
  editor:command("edit " .. PTX)
  editor:lua("vim.treesitter.start(); vim.treesitter.get_parser():parse()")
  editor:expect(("#vim.treesitter.get_captures_at_pos(0, %d, 0) > 0"):format(CONFLICT - 1), true)
end)
