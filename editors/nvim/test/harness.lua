-- Each test drives a Neovim of its own, so that it sees what a user sees: the screen, the messages, the cursor.
local M = {}

M.plugin = vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(debug.getinfo(1, "S").source:sub(2))))
M.server = assert(vim.env.PTX_LSP_BIN, "set PTX_LSP_BIN to the server to test")

local TIMEOUT_MS = 30000

local Editor = {}
Editor.__index = Editor

--- Starts Neovim in a new project that holds the tour, with the server on PATH. It has not called setup().
---@param cache? string the cache folder of an earlier editor
function M.start(cache)
  local folder = vim.fn.tempname() .. " é"
  cache = cache or vim.fn.tempname()
  vim.fn.mkdir(folder .. "/.git", "p")
  M.run({ M.server, "demo", folder })
  local channel = vim.fn.jobstart({ vim.v.progpath, "--clean", "--embed", "--headless", "-n" }, {
    rpc = true,
    cwd = folder,
    env = {
      PATH = vim.fs.dirname(M.server) .. ":" .. vim.env.PATH,
      XDG_CACHE_HOME = cache,
      XDG_STATE_HOME = vim.fn.tempname(),
    },
  })
  local editor = setmetatable({ channel = channel, folder = folder, cache = cache }, Editor)
  editor:command("set columns=240 lines=60")
  editor:lua("vim.opt.runtimepath:append(...)", M.plugin)
  editor:lua("_G.messages = {}; vim.notify = function(text) table.insert(messages, text) end")
  return editor
end

function M.run(command)
  local result = vim.system(command):wait()
  assert(result.code == 0, result.stderr)
end

local function write_bytes(path, bytes)
  local file = assert(io.open(path, "wb"))
  file:write(bytes)
  file:close()
end

--- Spoils each binary inside a report, which leaves its kernels with figures and no code.
function M.copy_without_code(report, copy)
  write_bytes(copy, (vim.fn.readblob(report):gsub("\127ELF", "\127___")))
end

--- One report with the launches of two: the second's blocks follow the first's, without its magic number and header.
function M.join_reports(first, second, joined)
  local bytes = vim.fn.readblob(second)
  local header_length = bytes:byte(5)
  write_bytes(joined, vim.fn.readblob(first) .. bytes:sub(8 + header_length + 1))
end

--- Waits until `read()` gives `expected`, or for strings something that matches it as a pattern.
function M.eventually(read, expected)
  local found
  local met = vim.wait(TIMEOUT_MS, function()
    found = read()
    if type(expected) == "string" then
      return type(found) == "string" and found:find(expected) ~= nil
    end
    return vim.deep_equal(found, expected)
  end, 20)
  if not met then
    error(
      ("expected %s, found %s"):format(vim.inspect(expected), type(found) == "string" and found or vim.inspect(found)),
      2
    )
  end
end

function Editor:lua(code, ...)
  return vim.rpcrequest(self.channel, "nvim_exec_lua", code, { ... })
end

function Editor:command(command)
  vim.rpcrequest(self.channel, "nvim_command", command)
end

function Editor:type(keys)
  vim.rpcrequest(self.channel, "nvim_input", keys)
end

--- Waits until the Lua expression has the expected value.
function Editor:expect(expression, expected)
  M.eventually(function()
    return self:lua("return " .. expression)
  end, expected)
end

function Editor:expect_screen(pattern)
  M.eventually(function()
    return self:lua([[
      vim.cmd.redraw()
      local rows = {}
      for row = 1, vim.o.lines do
        local cells = {}
        for column = 1, vim.o.columns do
          cells[column] = vim.fn.screenstring(row, column)
        end
        rows[row] = table.concat(cells):gsub(" +$", "")
      end
      return table.concat(rows, "\n")
    ]])
  end, pattern)
end

--- The extmarks of one of the plugin's namespaces, by their lines.
function Editor:marks(namespace, bufnr)
  local marks = self:lua(
    [[
    local namespace, bufnr = ...
    return vim.api.nvim_buf_get_extmarks(bufnr, vim.api.nvim_create_namespace(namespace), 0, -1, { details = true })
  ]],
    "ptx-lsp." .. namespace,
    bufnr or 0
  )
  local by_line = {}
  for _, mark in ipairs(marks) do
    by_line[mark[2] + 1] = mark[4]
  end
  return by_line
end

--- The pieces of the hint are joined by ` | `.
function Editor:expect_hint(line, pattern)
  M.eventually(function()
    local pieces = {}
    for _, chunk in ipairs((self:marks("hints")[line] or {}).virt_text or {}) do
      if chunk[2] and chunk[1] ~= " · " then
        table.insert(pieces, vim.trim(chunk[1]))
      end
    end
    return table.concat(pieces, " | ")
  end, pattern)
end

--- Answers each vim.ui.input with the next of these, and keeps the last prompt in the global `prompted`.
function Editor:will_type(answers)
  self:lua(
    [[
    local answers = ...
    vim.ui.input = function(options, confirm)
      _G.prompted = options.prompt
      confirm(table.remove(answers, 1))
    end
  ]],
    answers
  )
end

--- Runs the first lens from the cursor's line on whose title holds this text.
function Editor:run_lens(text)
  self:lua(
    [[
    local text, client = ..., vim.lsp.get_clients()[1]
    local params = { textDocument = { uri = vim.uri_from_bufnr(0) } }
    local lens = vim.iter(client:request_sync("textDocument/codeLens", params, 30000).result):find(function(lens)
      return lens.range.start.line + 1 >= vim.fn.line(".") and lens.command.title:find(text, 1, true)
    end)
    client:exec_cmd(lens.command)
  ]],
    text
  )
end

function Editor:expect_line(line)
  self:expect("vim.fn.line('.')", line)
end

function Editor:expect_message(pattern)
  self:expect("messages[#messages]", pattern)
end

function Editor:expect_state(state)
  self:expect("(require('ptx-lsp').status() or {}).state", state)
end

--- Answers the next vim.ui.select with the item at this place, and keeps what it offered in the global `offered`.
function Editor:will_select(index)
  self:lua(
    [[
    local index = ...
    vim.ui.select = function(items, options, choose)
      _G.offered = table.concat(vim.tbl_map(options.format_item, items), "\n")
      choose(items[index])
    end
  ]],
    index
  )
end

--- Replaces text in a file of the project, as another program would.
function Editor:rewrite(file, old, new)
  local path = vim.fs.joinpath(self.folder, file)
  local text, count = table.concat(vim.fn.readfile(path), "\n"):gsub(vim.pesc(old), new)
  assert(count > 0, ("no %q in %s"):format(old, file))
  vim.fn.writefile(vim.split(text, "\n"), path)
end

--- Copies one of the projects that both editors' tests share.
function Editor:add_fixture(name)
  M.run({ "cp", "-R", vim.fs.joinpath(M.plugin, "../fixtures", name), self.folder })
end

function Editor:stop()
  vim.rpcnotify(self.channel, "nvim_command", "qall!")
  vim.fn.jobwait({ self.channel }, 5000)
  vim.fn.jobstop(self.channel)
end

local tests = {}

--- `body` gets an editor of its own.
function M.test(name, body)
  table.insert(tests, { name, body })
end

--- Runs the tests whose name holds `filter`, and exits with their verdict.
function M.run_all(filter)
  local ran, failed = 0, 0
  for _, test in ipairs(tests) do
    if test[1]:find(filter or "", 1, true) then
      local editor = M.start()
      local passed, problem = xpcall(function()
        test[2](editor)
        editor:expect("vim.v.errmsg", "^$")
      end, debug.traceback)
      editor:stop()
      io.write(passed and "ok      " or "FAILED  ", test[1], "\n", problem and problem .. "\n" or "")
      ran, failed = ran + 1, failed + (passed and 0 or 1)
    end
  end
  io.write(("%d run, %d failed\n"):format(ran, failed))
  vim.cmd.cquit({ count = (ran == 0 or failed > 0) and 1 or 0 })
end

return M
