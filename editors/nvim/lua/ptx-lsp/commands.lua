-- The :Ptx commands and the <Plug> maps.
local build = require("ptx-lsp.build")
local choices = require("ptx-lsp.choices")
local lists = require("ptx-lsp.lists")
local server = require("ptx-lsp.server")
local side_by_side = require("ptx-lsp.side_by_side")

local M = {}

local metrics = { "cost", "dram", "bank-conflicts", "coalescing", "divergence" }

--- Wraps an action that is about the current buffer.
---@param action fun(uri: string, argument?: string)
---@return fun(argument?: string)
local function on_buffer(action)
  return function(argument)
    if server.client(0) then
      action(vim.uri_from_bufnr(0), argument)
    else
      server.notify(server.missing() or "not attached here. Open a PTX file, or :edit this one to restart the server")
    end
  end
end

---@param path string
---@return string
local function absolute(path)
  -- Neovim has expanded the argument, but left the backslashes that completion puts before spaces.
  return vim.fn.fnamemodify((path:gsub("\\ ", " ")), ":p")
end

---@param uri string
---@param rank? string
local function hottest(uri, rank)
  if rank and not rank:match("^[1-9]%d*$") then
    server.notify("the rank is a number from 1, not " .. rank)
    return
  end
  server.execute("gotoHottest", { uri = uri, rank = tonumber(rank) })
end

---@param uri string
---@param metric? string
local function hot_lines(uri, metric)
  metric = metric or metrics[1]
  if not vim.list_contains(metrics, metric) then
    server.notify(("no metric %s. Choose from %s"):format(metric, table.concat(metrics, ", ")))
    return
  end
  server.request("ptx-lsp/hotLines", { uri = uri, by = metric }, function(result)
    local items = vim.tbl_map(function(line)
      local text = ("%s  │ %s"):format(line.hint, line.text or "")
      return { filename = vim.uri_to_fname(line.uri), lnum = line.line, col = line.column, text = text }
    end, result.lines)
    lists.quickfix("Hot lines by " .. metric, items, "no line of this file has a measurement of " .. metric)
  end)
end

---@param uri string
local function kernels(uri)
  server.request("ptx-lsp/kernels", { uri = uri }, function(result)
    local items = vim.tbl_map(function(kernel)
      return { filename = vim.uri_to_fname(uri), lnum = kernel.line, text = lists.describe(kernel) }
    end, result.kernels)
    lists.quickfix("Kernels, hottest first", items, "this file has no PTX kernel")
  end)
end

---@param file string
local function report(file)
  local path = absolute(file)
  server.request("ptx-lsp/kernels", { path = path }, function(result)
    local has_ptx = vim.iter(result.kernels):any(function(kernel)
      return kernel.line ~= nil
    end)
    if not has_ptx then
      vim.cmd.edit(vim.fn.fnameescape(path))
    elseif #result.kernels == 1 then
      server.execute("openReport", { path = path })
    else
      lists.pick_kernel(result.kernels, "Kernel to open", function(kernel)
        server.execute("openReport", { path = path, kernel = kernel.name })
      end)
    end
  end)
end

---@param uri string
local function pick_launch(uri)
  server.request("ptx-lsp/launches", { uri = uri }, function(result)
    local launches = result.launches ---@type ptx-lsp.Launch[]
    if #launches == 0 then
      server.notify("no launches to choose from: they come from an Nsight Compute report", vim.log.levels.INFO)
      return
    end
    local summed = not vim.iter(launches):any(function(launch)
      return launch.selected
    end)
    table.insert(launches, 1, { label = "All launches, summed", selected = summed })
    vim.ui.select(launches, {
      prompt = "Launch to show",
      format_item = function(launch)
        return launch.label .. (launch.selected and " (current)" or "")
      end,
    }, function(launch)
      if launch then
        server.execute("selectLaunch", { uri = uri, launch = launch.launch })
      end
    end)
  end)
end

---@param uri string
---@param launch? string
local function select_launch(uri, launch)
  if not launch then
    pick_launch(uri)
  elseif launch == "all" or launch:match("^%d+$") then
    server.execute("selectLaunch", { uri = uri, launch = tonumber(launch) })
  else
    server.notify("the launch is a number from 0, or all, not " .. launch)
  end
end

---@param path? string none clears the baseline
local function set_baseline(path)
  path = path and absolute(path)
  local page = require("ptx-lsp.report").current()
  if page then
    server.execute("setReportBaseline", { path = page, baseline = path })
    return
  end
  on_buffer(function(uri)
    server.execute("setBaseline", { uri = uri, path = path })
  end)()
end

---@param name string
---@param run fun(argument: string?)
---@param options vim.api.keyset.user_command
local function command(name, run, options)
  vim.api.nvim_create_user_command(name, function(call)
    run(call.args ~= "" and call.args or nil)
  end, options)
end

---@param name string
---@param server_command string
---@param desc string
local function jump_map(name, server_command, desc)
  local jump = on_buffer(function(uri)
    server.execute(server_command, { uri = uri, line = vim.fn.line(".") })
  end)
  vim.keymap.set("n", ("<Plug>(%s)"):format(name), jump, { desc = desc })
end

---@param action fun(place: ptx-lsp.KernelPlace)
---@return fun()
local function on_kernel(action)
  return on_buffer(function(uri)
    action({ uri = uri })
  end)
end

local function toggle_inlay_hints()
  vim.lsp.inlay_hint.enable(not vim.lsp.inlay_hint.is_enabled({ bufnr = 0 }), { bufnr = 0 })
end

---@param options ptx-lsp.Options
function M.define(options)
  command("PtxAdvice", on_buffer(require("ptx-lsp.advice").show), { desc = "List what to fix in the quickfix list" })
  command("PtxFix", require("ptx-lsp.fix").run, { desc = "Prove an edit for this line or item of advice, and make it" })
  command("PtxHottest", on_buffer(hottest), { nargs = "?", desc = "Go to the hottest line, or the one of this rank" })
  command("PtxHotLines", on_buffer(hot_lines), {
    nargs = "?",
    desc = "List the hot lines in the quickfix list",
    complete = function(lead)
      return vim.tbl_filter(function(metric)
        return vim.startswith(metric, lead)
      end, metrics)
    end,
  })
  command("PtxKernels", on_buffer(kernels), { desc = "List the kernels in the quickfix list, hottest first" })
  command("PtxProfile", function(path)
    server.execute("loadProfile", { path = absolute(assert(path)) })
  end, { nargs = 1, complete = "file", desc = "Load a profile" })
  command("PtxClearProfiles", function()
    server.execute("clearProfiles")
  end, { desc = "Forget loaded profiles, the launch and the baseline" })
  command("PtxReport", report, { nargs = 1, complete = "file", desc = "Open the PTX in an Nsight Compute report" })
  command("PtxTrace", function(path)
    require("ptx-lsp.report").open_trace(path and absolute(path))
  end, { nargs = "?", complete = "file", desc = "Show which kernel a trace says to tune" })
  command("PtxLaunch", on_buffer(select_launch), { nargs = "?", desc = "Show one launch of the report, or all" })
  command("PtxBaseline", set_baseline, { nargs = 1, complete = "file", desc = "Compare with an earlier run" })
  command("PtxClearBaseline", set_baseline, { desc = "Stop comparing with an earlier run" })
  command("PtxPair", on_kernel(choices.pair), { desc = "Pick a kernel's counterpart in the baseline" })
  command("PtxBlockSize", on_kernel(choices.set_block_size), { desc = "Assume a block size for one kernel" })
  command("PtxClear", on_buffer(choices.clear), { desc = "Undo a chosen launch, baseline, pair or block size" })
  local toggle_build = on_buffer(function()
    build.toggle(options.settings)
  end)
  command("PtxBuild", toggle_build, { desc = "Turn compiling on save on or off for this project" })
  local choose_architecture = on_buffer(function(_, architecture)
    build.choose_architecture(architecture)
  end)
  command("PtxArch", choose_architecture, { nargs = "?", desc = "Choose the architecture to compile for" })
  local counterpart, desc = on_buffer(side_by_side.open_counterpart), "Open this line's source or PTX to the side"
  command("PtxCounterpart", counterpart, { desc = desc })
  vim.keymap.set("n", "<Plug>(ptx-counterpart)", counterpart, { desc = desc })
  local machine_code = on_buffer(function()
    server.execute("showMachineCode", { uri = vim.uri_from_bufnr(0), line = vim.fn.line(".") })
  end)
  command("PtxMachineCode", machine_code, { desc = "Open the machine code of the kernel under the cursor" })
  local toggle = options.hints == true and require("ptx-lsp.hints").toggle or toggle_inlay_hints
  command("PtxToggleHints", toggle, { desc = "Hide or show the hints" })
  command("PtxRecord", function(line)
    require("ptx-lsp.record").record({ uri = vim.uri_from_bufnr(0) }, line)
  end, { nargs = "*", desc = "Run a program under Nsight Compute" })
  command("PtxTour", function()
    server.execute("openTour")
  end, { desc = "Open an example with its profile" })

  jump_map("ptx-next-hot", "gotoNextHot", "Go to the next hot line")
  jump_map("ptx-previous-hot", "gotoPreviousHot", "Go to the previous hot line")
end

return M
