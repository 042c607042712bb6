-- The page that :edit shows in place of the bytes of a report or a trace.
local hints = require("ptx-lsp.hints")
local server = require("ptx-lsp.server")
local side_by_side = require("ptx-lsp.side_by_side")

local M = {}

M.patterns = { "*.ncu-rep", "*.ncu-repz", "*.nsight-cuprof-report", "*.nsys-rep", "*.hatchet" }

local namespace = vim.api.nvim_create_namespace("ptx-lsp.report")

--- The pages that have been read, by their buffers.
---@type table<integer, { path: string, is_trace: boolean }?>
local pages = {}

---@class (private) ptx-lsp.Row
---@field chunks [string, string?][] pieces of text with their highlight groups
---@field places? ptx-lsp.Places
---@field launch? table the argument of `openReport`
---@field record? string the name to record its kernel by

---@param places ptx-lsp.Places
---@return [string, string?]
local function place_names(places)
  local source, ptx = places.source, places.ptx
  local names = source and ("  %s:%d"):format(vim.fs.basename(vim.uri_to_fname(source.uri)), source.line) or ""
  local offset = places.machine_code and places.machine_code.offset
  names = names .. (ptx and ("  PTX line %d"):format(ptx.line) or "")
  return { names .. (offset and ("  instruction 0x%04x"):format(offset) or ""), "Directory" }
end

---@param path string
---@param report ptx-lsp.Report
---@param roofline? ptx-lsp.Roofline
---@return ptx-lsp.Row[]
local function rows_of(path, report, roofline)
  local rows, kernels = {}, {}
  local function add(chunks, places)
    table.insert(rows, { chunks = chunks, places = places })
  end
  local function heading(title, items)
    if #items > 0 then
      add({})
      add({ { title, "Title" } })
    end
    return ipairs(items)
  end
  local function among_several(name)
    return { #report.kernels > 1 and kernels[name] and "  " .. kernels[name].short_name or "", "PtxFigure" }
  end

  add({ { vim.fs.basename(path), "Title" }, { "  " .. report.summary } })
  local keys = report.trace and "Enter opens a kernel's source, and r records it."
    or "Enter opens a line's code. p opens its PTX, and m its machine code."
  add({ { keys, "PtxFigure" } })
  if report.missing then
    add({})
    add({ { report.missing.message, "WarningMsg" } })
    for _, command in ipairs(report.missing.commands) do
      add({ { "    " .. command } })
    end
  end

  for _, item in heading("What to tune", report.trace and report.trace.items or {}) do
    local first, places = #rows + 1, { source = item.sources[1] }
    add({ { "  " .. item.title, "PtxShare" }, place_names(places) }, places)
    for index = 2, #item.sources do
      add({ { "    or" }, place_names({ source = item.sources[index] }) }, { source = item.sources[index] })
    end
    add({ { "    " .. item.message } }, places)
    add({ { "    " .. item.cure } }, places)
    for index = first, #rows do
      rows[index].record = item.record
    end
  end

  for _, kernel in heading("Kernels by time", report.kernels) do
    kernels[kernel.name] = kernel
    add(
      { { ("%9s  %s"):format(kernel.time or "", kernel.short_name), "PtxShare" }, place_names(kernel.places) },
      kernel.places
    )
    if kernel.limit then
      add({ { (" "):rep(11) .. kernel.limit } }, kernel.places)
    end
    add({ { (" "):rep(11) .. kernel.summary, "PtxFigure" } }, kernel.places)
  end

  for rank, item in heading("What to fix", report.advice) do
    local worth = { (" %s "):format(item.worth), item.basis == "predicted" and "PtxPrediction" or "PtxFinding" }
    add({ { ("%2d. "):format(rank) }, worth, among_several(item.kernel), place_names(item.places) }, item.places)
    add({ { "    " .. item.message, "PtxShare" } }, item.places)
    add({ { "    " .. item.cure } }, item.places)
  end
  add({})
  for _, remark in ipairs(report.remarks) do
    add({ { remark, "PtxFigure" } })
  end

  for _, line in heading("Hottest lines", report.lines) do
    local rest = { { "  " .. (line.text or "") }, among_several(line.kernel), place_names(line.places) }
    add(vim.list_extend(hints.chunks(line.parts), rest), line.places)
  end

  if roofline and #roofline.plot > 0 then
    for _, line in heading("Roofline", roofline.plot) do
      add({ { line } })
    end
    for _, sentence in ipairs(roofline.lines) do
      add({ { "  " .. sentence } })
    end
    local offer = ":PtxBaseline {path} adds an arrow from an earlier report."
    add({ { "  " .. (roofline.baseline or offer), "PtxFigure" } })
  end

  for _, launch in heading("Launches", report.launches) do
    add({ { "  " .. launch.label } })
    rows[#rows].launch = { path = path, kernel = launch.kernel, launch = launch.launch }
  end

  for _, note in heading("Notes", report.notes) do
    add({ { "  " .. note, "PtxFigure" } })
  end
  return rows
end

---@param bufnr integer
---@param rows ptx-lsp.Row[]
local function fill(bufnr, rows)
  local lines, spans = {}, {}
  for index, row in ipairs(rows) do
    local text = ""
    for _, chunk in ipairs(row.chunks) do
      local start = #text
      text = text .. chunk[1]:gsub("%c", " ")
      table.insert(spans, { index - 1, start, { end_col = #text, hl_group = chunk[2] } })
    end
    lines[index] = text
  end
  vim.bo[bufnr].readonly, vim.bo[bufnr].modifiable = false, true
  vim.api.nvim_buf_set_lines(bufnr, 0, -1, true, lines)
  vim.bo[bufnr].readonly, vim.bo[bufnr].modifiable, vim.bo[bufnr].modified = true, false, false
  vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
  for _, span in ipairs(spans) do
    vim.api.nvim_buf_set_extmark(bufnr, namespace, span[1], span[2], span[3])
  end

  ---@param kind "source"|"ptx"|"machine_code" the first kind of code to try
  ---@return fun()
  local function opener(kind)
    return function()
      local row = rows[vim.fn.line(".")]
      local places = row.places or {}
      local place = kind == "source" and places.source or kind ~= "machine_code" and places.ptx
      if row.launch then
        server.execute("openReport", row.launch)
      elseif place then
        side_by_side.open(place)
        -- The page is about all launches, and one that was picked earlier may be of another kernel.
        for _, mode in ipairs((require("ptx-lsp").status() or {}).modes or {}) do
          if mode.clear and mode.clear.command == "ptx-lsp.selectLaunch" then
            server.run(mode.clear)
          end
        end
      elseif places.machine_code then
        server.execute("showMachineCode", places.machine_code)
      else
        server.notify("the report has no code for this line", vim.log.levels.INFO)
      end
    end
  end
  vim.keymap.set("n", "<CR>", opener("source"), { buffer = bufnr, desc = "Open the code" })
  vim.keymap.set("n", "p", opener("ptx"), { buffer = bufnr, desc = "Open the PTX" })
  vim.keymap.set("n", "m", opener("machine_code"), { buffer = bufnr, desc = "Open the machine code" })
  vim.keymap.set("n", "r", function()
    local row = rows[vim.fn.line(".")]
    if row.record then
      local source = row.places and row.places.source
      require("ptx-lsp.record").record({ uri = source and source.uri or "", kernel = row.record })
    else
      server.notify("this line is of no kernel that can be tuned", vim.log.levels.INFO)
    end
  end, { buffer = bufnr, desc = "Record the kernel" })
end

--- It takes longer than the rest of the page.
---@param bufnr integer
local function add_roofline(bufnr)
  local page = pages[bufnr]
  if not page or page.is_trace then
    return
  end
  server.request("ptx-lsp/roofline", { path = page.path }, function(roofline)
    if pages[bufnr] == page and vim.api.nvim_buf_is_loaded(bufnr) then
      fill(bufnr, rows_of(page.path, roofline.report, roofline))
    end
  end)
end

--- For when a baseline has changed.
function M.refresh_rooflines()
  for bufnr in pairs(pages) do
    if vim.api.nvim_buf_is_loaded(bufnr) then
      add_roofline(bufnr)
    else
      pages[bufnr] = nil
    end
  end
end

--- The report whose page is the current buffer.
---@return string?
function M.current()
  local page = pages[vim.api.nvim_get_current_buf()]
  return page and page.path
end

--- For BufReadCmd.
---@param bufnr integer
---@param file? string by default the buffer's own
function M.read(bufnr, file)
  local path = file or vim.api.nvim_buf_get_name(bufnr)
  -- The page must never be written over the report, not even by :write!.
  vim.api.nvim_create_autocmd({ "BufWriteCmd", "FileWriteCmd", "FileAppendCmd" }, {
    group = vim.api.nvim_create_augroup("ptx-lsp.report." .. bufnr, {}),
    buffer = bufnr,
    callback = function()
      server.notify("a report is read-only")
    end,
  })
  vim.bo[bufnr].swapfile = false
  vim.wo[0][0].linebreak, vim.wo[0][0].breakindent = true, true
  vim.bo[bufnr].filetype = "ptxreport"
  fill(bufnr, { { chunks = { { "Reading " .. vim.fs.basename(path) .. "…" } } } })

  local function show(rows)
    if vim.api.nvim_buf_is_loaded(bufnr) then
      fill(bufnr, rows)
    end
  end
  vim.schedule(function()
    server.request("ptx-lsp/report", { path = path }, function(report)
      pages[bufnr] = { path = path, is_trace = report.trace ~= nil }
      show(rows_of(path, report))
      add_roofline(bufnr)
    end, function(problem)
      show({ { chunks = { { problem, "ErrorMsg" } } } })
    end)
  end)
end

--- In a buffer of its own, since most traces have names that other files have too, such as `.json`.
---@param path? string by default the project's newest trace
function M.open_trace(path)
  if path then
    vim.cmd("new | setlocal buftype=nofile bufhidden=hide")
    M.read(vim.api.nvim_get_current_buf(), path)
    return
  end
  server.request("ptx-lsp/trace", vim.empty_dict(), function(result)
    if result.trace then
      M.open_trace(result.trace.path)
    else
      server.notify("this project has no trace. Name one, as in :PtxTrace step.json.gz", vim.log.levels.INFO)
    end
  end)
end

return M
