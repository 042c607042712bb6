-- CUDA and Triton files: builds, headers and fixes.
local common = require("common")
local harness = require("harness")

local SOURCE_CONFLICT, SIGNS = common.SOURCE_CONFLICT, common.SIGNS
local open = common.open
local test = harness.test

test("CUDA source gets hints and nothing that is clangd's", function(editor)
  open(editor, "before/tour.cu")
  editor:expect_hint(SOURCE_CONFLICT, "32%-way")
  editor:expect(SIGNS .. " > 0", true)
  editor:expect("#vim.lsp.get_clients({ bufnr = 0, method = 'textDocument/rename' })", 0)
end)

test("a CUDA file is compiled on save, once the user has asked for that", function(editor)
  editor:command(
    "call rename('before/tour.cu', 'kernels.cu') | call delete('before', 'rf') | call delete('after', 'rf')"
  )
  open(editor, "kernels.cu")
  editor:expect_message(":PtxBuild predicts")
  editor:command("PtxBuild")
  editor:expect_hint(SOURCE_CONFLICT, "^~%d+%% | ~32%-way bank conflict")
  editor:expect_screen("registers.* 4 KiB shared")

  editor:command("%s/tile\\[TILE]\\[TILE]/tile[TILE][TILE + 1]/")
  editor:expect_hint(SOURCE_CONFLICT, "conflict.* %(old%)")
  editor:command("write")
  editor:expect_screen("registers.* 4%.1 KiB shared")
  editor:expect_hint(SOURCE_CONFLICT, "^[~%d%%]*$")

  editor:command("PtxArch sm_86")
  editor:expect("require('ptx-lsp').statusline()", "nvcc for sm_86")
  editor:command("PtxBuild")
  editor:expect_state("none")
  editor:expect_message("compiling on save is off")
end)

test("Triton's configurations have one lens, a table, and names that tell them apart", function(editor)
  editor:add_fixture("triton")
  assert(vim.uv.fs_utime(editor.folder .. "/triton/k.py", 0, 0))
  editor:command("set columns=140")
  open(editor, "triton/k.py")
  editor:expect_screen("~uncoalesced 8× in tile 256")
  editor:expect_screen("in tile 256 · 3 configurations…")
  editor:expect_hint(7, "^~%d+%%")
  editor:expect_hint(6, "^~%d+%% | estimate for tile %d+$")
  editor:type("/def fill/e<CR>K")
  editor:expect_screen("Build .*Estimate.*tile 512")
  editor:type("0")
  editor:will_select(1)
  editor:run_lens("configurations…")
  editor:expect("vim.fn.expand('%:t')", "^fill.ptx$")
  editor:expect("offered", "tile 256: ")
  editor:command("edit triton/k.py | PtxAdvice")
  editor:expect_screen("|| fill · tile 256:[^\n]*L2%-bound.*|| fill · tile 128:[^\n]*latency%-bound")
end)

test("a file with no build says why, and its errors and its header's kernels are shown", function(editor)
  editor:add_fixture("headers")
  editor:command("call rename('headers/mix.hpp', 'mix.txt')")
  open(editor, "headers/main.cu")
  editor:expect_state("none")
  editor:command("PtxAdvice")
  editor:expect_screen("For predictions, compile it.*:PtxBuild compiles")
  editor:command("cclose")
  editor:command("PtxBuild")
  editor:expect("(vim.diagnostic.get(0)[1] or {}).message", "^mix.hpp: No such file.*build.flags")

  editor:command("call rename('mix.txt', 'headers/mix.hpp')")
  editor:expect("#vim.diagnostic.get(0)", 0)
  editor:command("PtxAdvice")
  editor:expect("vim.fn.execute('silent! clist')", "headers/mix.hpp:%d+: %d%. [^\n]*spill")
  editor:command("cclose | edit headers/mix.hpp")
  editor:expect_screen("<80> spills [^\n]* · 3 instances…")
end)

test("a proven fix takes the hint away, and is undone in one step", function(editor)
  editor:command(
    "call rename('before/tour.cu', 'kernels.cu') | call delete('before', 'rf') | call delete('after', 'rf')"
  )
  open(editor, "kernels.cu")
  editor:expect_message(":PtxBuild predicts")
  editor:command("PtxBuild")
  editor:expect_hint(SOURCE_CONFLICT, "32%-way bank conflict")
  local is_padded = "vim.fn.join(vim.fn.getbufline('kernels.cu', 1, '$')):find('TILE + 1', 1, true) ~= nil"

  editor:will_select(1)
  editor:type(SOURCE_CONFLICT .. "Ggra")
  editor:expect(is_padded, true)
  editor:expect("offered", "^Pad `tile` to `%[TILE%]%[TILE %+ 1%]`: no conflict, .* faster, same results")
  editor:command("undo")
  editor:expect("{ vim.bo.modified, " .. is_padded .. " }", { false, false })

  editor:command("PtxAdvice")
  editor:expect("vim.bo.buftype", "quickfix")
  editor:command("call search('bank conflict') | PtxFix")
  editor:expect(is_padded, true)
  editor:command("cclose | write")
  editor:expect_screen("registers.* 4%.1 KiB shared")
  harness.eventually(function()
    return vim.inspect(editor:marks("hints")[SOURCE_CONFLICT]):find("conflict") == nil
  end, true)
end)

test("a .cpp file that the project builds as CUDA has its header's advice", function(editor)
  editor:add_fixture("headers")
  editor:command("call rename('headers/main.cu', 'headers/main.cpp')")
  local entry =
    { directory = editor.folder .. "/headers", file = "main.cpp", command = "nvcc -x cu -arch=sm_86 -c main.cpp" }
  vim.fn.writefile({ vim.json.encode({ entry }) }, entry.directory .. "/compile_commands.json")
  open(editor, "headers/main.cpp", { settings = { build = { enabled = true } } })
  editor:expect("require('ptx-lsp').statusline()", "nvcc for sm_86")
  editor:command("PtxAdvice")
  editor:expect_screen("headers/mix.hpp|%d+| 1%. ")
end)
