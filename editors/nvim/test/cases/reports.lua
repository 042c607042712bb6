-- Reports and traces: their pages, their launches, and recording one.
local common = require("common")
local harness = require("harness")

local CONFLICT = common.CONFLICT
local open, sample = common.open, common.sample
local test = harness.test

test(":edit shows a report, which leads to its source and PTX and cannot be overwritten", function(editor)
  local report = editor.folder .. "/app.ncu-rep"
  assert(vim.uv.fs_copyfile(sample("transposeCoalesced"), report))
  local size = assert(vim.uv.fs_stat(report)).size
  open(editor, "app.ncu-rep")
  editor:expect_screen("Kernels by time\n +1.42 ms  transposeCoalesced.*What to fix.*bank conflict.*Launches\n  0: ")
  editor:command("write!")
  editor:expect_message("read%-only")
  assert(assert(vim.uv.fs_stat(report)).size == size)

  editor:type("/32-way bank conflict.*ld.shared<CR><CR>")
  editor:expect("vim.fn.expand('%:t')", "^sharedBankConflicts.cu$")
  editor:expect_hint(95, "32%-way")
  editor:type("<C-o>p")
  editor:expect("vim.fn.getline('.')", "ld%.shared")
  editor:expect("require('ptx-lsp').statusline()", "exact match · read%-only")
  editor:expect("vim.bo.readonly", true)
  editor:command("PtxCounterpart")
  editor:expect("vim.fn.expand('%:t') .. ':' .. vim.fn.line('.')", "^sharedBankConflicts.cu:95$")
end)

test("a report's page leads to a kernel's machine code", function(editor)
  open(editor, sample("transposeCoalesced"))
  editor:expect_screen("Kernels by time")
  editor:type("/^ *1.42 ms<CR>m")
  editor:expect("vim.fn.getline('.')", "/%* 0x%x+ ")
  editor:expect_screen("%d+%%")
end)

test("a report without PTX shows its kernels, and how to record the rest", function(editor)
  editor:lua("require('ptx-lsp').setup()")
  harness.copy_without_code(sample("transposeCoalesced"), editor.folder .. "/bare.ncu-rep")
  editor:command("PtxReport bare.ncu-rep")
  editor:expect_screen("holds no PTX.*ncu %-%-set full.*1.42 ms  transposeCoalesced")
end)

test("the tour's edits and a report's PTX outlive the editor", function(editor)
  editor:lua("require('ptx-lsp').setup()")
  editor:command("PtxTour")
  editor:expect_state("exact")
  editor:command("call append(0, '// mine') | write")
  editor:command("PtxReport " .. sample("transposeCoalesced"))
  editor:expect("require('ptx-lsp').statusline()", "transposeCoalesced")
  local file, line = unpack(editor:lua("return { vim.fn.expand('%:p'), vim.fn.line('.') }"))
  editor:lua("vim.lsp.get_clients()[1]:stop()")
  editor:expect("#vim.lsp.get_clients()", 0)

  local later = harness.start(editor.cache)
  open(later, vim.fn.fnameescape(file))
  later:expect_hint(line, "^%d+%%")
  later:command("PtxTour")
  later:expect("vim.fn.getline(1)", "^// mine$")
  later:expect_hint(CONFLICT + 1, "32%-way")
  later:stop()
end)

test("a report opens from an empty editor, and a launch is picked", function(editor)
  editor:lua("require('ptx-lsp').setup()")
  editor:command("PtxReport " .. sample("transposeCoalesced"))
  editor:expect_state("exact")
  editor:command("PtxHotLines bank-conflicts")
  editor:expect("(vim.fn.getqflist()[1] or {}).text", "32%-way bank conflict.*ld%.shared")
  editor:command("cclose")

  editor:will_select(2)
  editor:command("PtxLaunch")
  editor:expect("offered", "^All launches, summed %(current%)\n")
  harness.eventually(function()
    editor:command("PtxLaunch")
    return editor:lua("return offered")
  end, "^All launches, summed\n.*%(current%)$")
  editor:expect("require('ptx-lsp').statusline()", "launch 0")
end)

test("a trace names the kernel to tune, leads to its source and records it", function(editor)
  editor:add_fixture("trace")
  editor:lua("require('ptx-lsp').setup()")
  editor:command("PtxTrace")
  editor:expect_screen("What to tune\n  blur: 70%% of GPU time, yours  blur.cu:3")
  editor:will_type({})
  editor:type("/blur: 70<CR>r")
  editor:expect("prompted", "launches blur:")
  editor:type("<CR>")
  editor:expect("vim.fn.expand('%:t') .. ':' .. vim.fn.line('.')", "^blur.cu:3$")
end)

test("a kernel is recorded from its lens, and the hints follow", function(editor)
  -- This stand-in for ncu writes one of NVIDIA's samples as its report.
  local ncu = editor.folder .. "/bin/ncu"
  vim.fn.mkdir(vim.fs.dirname(ncu))
  local copy = ('cp "%s" "$2.ncu-rep"'):format(sample("transposeCoalesced"))
  vim.fn.writefile({ "#!/bin/sh", 'printf "[%s]" "$@" > arguments', 'until [ "$1" = -o ]; do shift; done', copy }, ncu)
  vim.fn.setfperm(ncu, "rwx------")
  editor:lua("vim.env.PATH = ... .. ':' .. vim.env.PATH", vim.fs.dirname(ncu))
  harness.run({ harness.server, "extract", sample("transposeCoalesced"), "-o", editor.folder .. "/own" })
  open(editor, "own/*.ptx", { settings = { hints = { estimates = false } } })
  editor:expect_state("none")
  editor:lua("_G.code = vim.api.nvim_get_current_buf(); vim.fn.search('.entry .*transposeCoalesced')")
  editor:expect_screen("profile…")

  editor:will_type({ "echo '$HOME; x'" })
  editor:run_lens("profile…")
  editor:expect("require('ptx-lsp').status(code).state", "exact")
  editor:expect_screen("Process exited 0")
  local arguments = vim.fn.readfile(editor.folder .. "/arguments")[1]
  assert(arguments:find("regex:%^_Z%d+transposeCoalesced.*%[echo%]%[%$HOME; x%]$"), arguments)

  editor:command("PtxRecord ./missing")
  editor:expect_screen("%./missing does not exist")
end)

test("a report's page has a roofline, with an arrow from its baseline", function(editor)
  local folder = vim.env.NCU_SAMPLES .. "/instructionMix/"
  editor:command("set columns=100")
  open(editor, folder .. "sobelFloat.ncu-rep")
  editor:expect("vim.fn.search('^Roofline', 'w') > 0", true)
  editor:type("zt")
  editor:expect_screen("───  [^\n]*fp32\n.*FLOP per byte of DRAM traffic\n  1 Sobel<float>: [^\n]*GFLOP/s")
  editor:command("PtxBaseline " .. folder .. "sobelDouble.ncu-rep")
  editor:expect_screen("[│┤][^\n]* 1.*↖.*○.*○ Before, Sobel<double>.*The baseline is sobelDouble")
  editor:command("PtxClearBaseline")
  editor:expect_screen(":PtxBaseline {path} adds an arrow")
end)

test("after a launch is picked, the page's links to another kernel show that kernel's figures", function(editor)
  harness.join_reports(
    sample("transposeCoalesced"),
    sample("transposeNoBankConflicts"),
    editor.folder .. "/both.ncu-rep"
  )
  for _, key in ipairs({ "p", "<CR>" }) do
    open(editor, "both.ncu-rep")
    editor:expect("vim.fn.search('^  0: transposeCoalesced', 'w') > 0", true)
    editor:type("<CR>")
    editor:expect("require('ptx-lsp').statusline()", "launch 0")
    editor:command("buffer both.ncu-rep")
    editor:type("/^ *998 .s  transposeNoBank<CR>" .. key)
    editor:expect("require('ptx-lsp').statusline():match('^both.*') and not require('ptx-lsp').status().modes[1]", true)
    editor:expect_screen("registers[^\n]*998 µs")
  end
end)
