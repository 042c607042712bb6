-- Requests to the server. Lines and columns in what it adds to the protocol count from 1.

---@class ptx-lsp.Place
---@field uri string
---@field line integer

---@class ptx-lsp.Places where something in a report can be opened
---@field ptx? ptx-lsp.Place
---@field source? ptx-lsp.Place
---@field machine_code? { path: string, kernel: string, offset?: integer } the argument of `showMachineCode`

---@class ptx-lsp.Part
---@field text string
---@field kind "share"|"finding"|"prediction"|"gone"|"stale"|"figure"

---@class ptx-lsp.Hint
---@field line integer
---@field parts ptx-lsp.Part[]

---@class ptx-lsp.HotLine
---@field uri string
---@field line integer
---@field column integer
---@field text? string
---@field kernel? string
---@field hint string
---@field parts ptx-lsp.Part[]
---@field places ptx-lsp.Places only in a report
---@field heat integer 0 (cold) to 4

---@class ptx-lsp.Kernel
---@field name string
---@field display_name? string
---@field short_name string
---@field configuration? string which of Triton's configurations it is
---@field line? integer
---@field summary string
---@field limit? string one sentence on what limits it
---@field time? string only in a report
---@field places ptx-lsp.Places only in a report

---@class ptx-lsp.Advice
---@field kind string
---@field fixable? boolean the server may have an edit for it
---@field kernel string
---@field configuration? string
---@field basis "measured"|"predicted"|"compiler"
---@field uri? string
---@field line? integer
---@field worth string the saving, or else what the item rests on
---@field message string
---@field cure string
---@field places ptx-lsp.Places only in a report

---@class ptx-lsp.TraceItem
---@field title string
---@field message string
---@field cure string
---@field record? string the name to record it by, for a kernel that the user can tune
---@field sources ptx-lsp.Place[]

---@class ptx-lsp.Report
---@field trace? { items: ptx-lsp.TraceItem[] }
---@field summary string
---@field kernels ptx-lsp.Kernel[]
---@field advice ptx-lsp.Advice[]
---@field remarks string[] what to say after the advice
---@field lines ptx-lsp.HotLine[]
---@field launches ptx-lsp.Launch[]
---@field notes string[]
---@field missing? { message: string, commands: string[] } what it lacks, and the commands that record that

---@class ptx-lsp.Roofline
---@field report ptx-lsp.Report with the advice that takes as long as the roofline
---@field plot string[] empty if no kernel does floating-point work
---@field lines string[] what the plot's marks stand for
---@field baseline? string a sentence on the report's baseline

---@class ptx-lsp.Mode a choice that changes the figures. A command undoes it, or else clearing a setting does
---@field label string
---@field clear? { command: string, arguments: table[] }
---@field setting? string

---@class ptx-lsp.Launch
---@field launch? integer
---@field kernel? string
---@field label string
---@field selected boolean

---@class ptx-lsp.Status
---@field uri string
---@field state "loading"|"exact"|"aligned"|"refused"|"facts"|"none"
---@field summary string
---@field profiles { path: string, format: string, match?: string, notes?: string[] }[]
---@field modes? ptx-lsp.Mode[]
---@field read_only? string why the file cannot be edited

local M = {}

M.name = "ptx_lsp"

local START_TIMEOUT_MS = 10000

---@param message string
---@param level? integer
function M.notify(message, level)
  vim.notify("ptx-lsp: " .. message, level or vim.log.levels.ERROR)
end

---@return string? problem why the server cannot start, with the remedy
function M.missing()
  local cmd = vim.lsp.config[M.name].cmd
  if type(cmd) == "table" and vim.fn.executable(cmd[1]) == 0 then
    return ("cannot find the program %s. Put it on PATH or set cmd in setup(): see :help ptx-lsp-install"):format(
      cmd[1]
    )
  end
end

---@param bufnr? integer only if it is attached to this buffer
---@return vim.lsp.Client?
function M.client(bufnr)
  return vim.lsp.get_clients({ name = M.name, bufnr = bufnr })[1]
end

--- Starts the server if no buffer has, since a report or the tour can be the first thing opened.
---@return vim.lsp.Client?
local function running_client()
  if not M.client() and not M.missing() then
    local config = vim.tbl_extend("force", vim.deepcopy(vim.lsp.config[M.name]), { name = M.name })
    config.root_dir = vim.fs.root(vim.fn.getcwd(), ".git")
    vim.lsp.start(config, { attach = false, reuse_client = config.reuse_client })
    vim.wait(START_TIMEOUT_MS, function()
      return M.client() ~= nil
    end, 10)
  end
  return M.client()
end

---@param method string
---@param params table
---@param on_result? fun(result: any)
---@param on_problem? fun(message: string) by default the user is told
function M.request(method, params, on_result, on_problem)
  on_problem = on_problem or M.notify
  local client = running_client()
  if not client then
    on_problem(M.missing() or "the server did not start: see :checkhealth ptx-lsp")
    return
  end
  client:request(method --[[@as any]], params, function(err, result)
    if err then
      on_problem(err.message)
    elseif on_result then
      on_result(result)
    end
  end)
end

--- Asks about a buffer as it is now. After an edit the answer's lines are stale, so it is dropped: the server's next
--- status brings another question.
---@param client vim.lsp.Client
---@param bufnr integer
---@param method string
---@param params table without the `uri`
---@param on_result fun(result?: any) with nothing after a failure
function M.about_buffer(client, bufnr, method, params, on_result)
  local tick = vim.b[bufnr].changedtick
  params.uri = vim.uri_from_bufnr(bufnr)
  client:request(method --[[@as any]], params, function(_, result)
    if client.attached_buffers[bufnr] and vim.api.nvim_buf_is_loaded(bufnr) and vim.b[bufnr].changedtick == tick then
      on_result(result)
    end
  end, bufnr)
end

local baseline_commands = { "setBaseline", "setReportBaseline", "pairKernel", "clearProfiles" }

--- For a command as the server has named it.
---@param command { command: string, arguments: table[] }
function M.run(command)
  M.request("workspace/executeCommand", command, function()
    if vim.list_contains(baseline_commands, command.command:match("[^.]*$")) then
      require("ptx-lsp.report").refresh_rooflines()
    end
  end)
end

---@param command string its name after `ptx-lsp.`
---@param argument? table
function M.execute(command, argument)
  M.run({ command = "ptx-lsp." .. command, arguments = { argument or vim.empty_dict() } })
end

return M
