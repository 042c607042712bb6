-- The choices that change the figures: profiles, baselines, pairs and block sizes.
local common = require("common")
local harness = require("harness")

local PTX, STATS, HOTTEST = common.PTX, common.STATS, common.HOTTEST
local SIGNS = common.SIGNS
local open, open_tour, sample = common.open, common.open_tour, common.sample
local test = harness.test

test("a kernel's block size is set from its lens, and an impossible one is refused", function(editor)
  open_tour(editor)
  editor:command("call search('entry _Z5drift')")
  editor:expect_screen("block 256…")
  editor:will_select(2)
  editor:will_type({ "64x64", "32" })
  editor:lua("vim.lsp.codelens.run()")
  editor:expect("require('ptx-lsp').statusline()", "block 32 for drift")
  editor:expect("prompted", "64x64 is no block size")
  editor:expect_screen("50%% occupancy")
  editor:will_select(1)
  editor:command("PtxClear")
  editor:expect("require('ptx-lsp').statusline()", "exact match$")
end)

test("a baseline works on source, and its lens gives the verdict", function(editor)
  open(editor, "after/tour.cu")
  editor:expect_state("exact")
  editor:command("PtxBaseline before/tour.cu")
  editor:expect_hint(16, "bank conflict gone.*was 666")
  editor:expect_screen("faster: cycles −13%%")
  editor:expect("require('ptx-lsp').statusline()", "baseline before/tour.cu")
  editor:command("16 | PtxCounterpart")
  editor:expect("vim.bo.filetype .. require('ptx-lsp').statusline()", "^ptx.*baseline before/tour.cu")
end)

test("kernels with different names are paired by picking", function(editor)
  editor:lua("require('ptx-lsp').setup()")
  editor:command("PtxReport " .. sample("transposeNoBankConflicts"))
  editor:expect_state("exact")
  editor:command("PtxBaseline " .. sample("transposeCoalesced"))
  -- Neovim 0.11 echoes a server's message, and 0.12 passes it to vim.notify.
  editor:expect("table.concat(messages) .. vim.fn.execute('messages')", "Pair them")
  editor:will_select(1)
  editor:command("PtxPair")
  editor:expect("require('ptx-lsp').statusline()", "transposeNoBankConflicts against transposeCoalesced")
  editor:command("call search('entry.*transposeNoBankConflicts', 'w') | normal! zz")
  editor:expect_screen("faster: time −30%%")
end)

test("a profile is loaded and cleared", function(editor)
  open(editor, PTX, { settings = { discovery = false, hints = { estimates = false }, ptxas = { enabled = false } } })
  editor:expect_state("none")
  editor:command("PtxProfile " .. vim.fn.fnameescape(editor.folder .. "/" .. STATS))
  editor:expect_hint(HOTTEST, "DRAM")
  editor:expect(SIGNS .. " > 0", true)
  editor:expect("require('ptx-lsp').statusline()", "%S")
  editor:command("PtxClearProfiles")
  editor:expect_state("none")
  editor:expect_hint(HOTTEST, "^~")
end)

test("a baseline is set and cleared", function(editor)
  open(editor, "after/tour.sm_70.ptx")
  editor:expect_state("exact")
  editor:command("call search('^ld.shared.f32')")
  local line = editor:lua("return vim.fn.line('.')")
  editor:command("PtxBaseline " .. PTX)
  editor:expect_hint(line, "bank conflict gone.*was 411")
  editor:command("PtxClearBaseline")
  editor:expect_hint(line, "cy%s*$")
end)

test("a baseline's report beside a source file leaves its lines to the other run", function(editor)
  local folder = vim.env.NCU_SAMPLES .. "/instructionMix/"
  for _, name in ipairs({ "instructionMix.cu", "sobelDouble.ncu-rep", "sobelFloat.ncu-rep" }) do
    assert(vim.uv.fs_copyfile(folder .. name, editor.folder .. "/" .. name))
  end
  open(editor, "instructionMix.cu")
  editor:expect("require('ptx-lsp').statusline()", "sobelDouble")
  editor:command("PtxBaseline sobelDouble.ncu-rep")
  editor:expect("require('ptx-lsp').statusline()", "^sobelFloat.ncu%-rep: measured.*baseline sobelDouble")
end)
