local M = {}

---@class ptx-lsp.Options
---@field cmd? string[] the server's command line
---@field settings? table the server's settings, as in `{ blockSize = 256, hints = { source = false } }`
---@field hints? boolean|"inlay" show hints in a column, or as Neovim's own inlay hints
---@field lenses? boolean turn on code lenses
---@field heat? boolean show heat in the sign column

local function define_highlights()
  for _, module in ipairs({ "heat", "hints", "side_by_side" }) do
    require("ptx-lsp." .. module).define_highlights()
  end
end

---@type lsp.Handler
local function refresh_hints(_, _, context)
  local client = vim.lsp.get_client_by_id(context.client_id)
  if client then
    require("ptx-lsp.hints").refresh_all(client)
  end
  return vim.NIL
end

---@param options? ptx-lsp.Options
function M.setup(options)
  if vim.fn.has("nvim-0.11") == 0 then
    vim.notify("ptx-lsp needs Neovim 0.11 or later", vim.log.levels.ERROR)
    return
  end
  local choices = require("ptx-lsp.choices")
  local display = require("ptx-lsp.display")
  local report = require("ptx-lsp.report")
  local server = require("ptx-lsp.server")
  options = vim.tbl_extend("keep", options or {}, { hints = true, lenses = true, heat = true })

  vim.lsp.config(server.name, {
    cmd = options.cmd,
    settings = { ["ptx-lsp"] = require("ptx-lsp.build").with_answers(options.settings) },
    draws_hints = options.hints == true,
    commands = choices.for_lenses,
    capabilities = { experimental = { commands = vim.tbl_keys(choices.for_lenses) } },
    handlers = {
      ["workspace/inlayHint/refresh"] = options.hints == true and refresh_hints or nil,
      ["ptx-lsp/status"] = function(_, status, context)
        local client = vim.lsp.get_client_by_id(context.client_id)
        if client then
          display.update(client, status, options)
        end
      end,
    },
  })

  local group = vim.api.nvim_create_augroup("ptx-lsp", {})
  vim.api.nvim_create_autocmd("ColorScheme", { group = group, callback = define_highlights })
  vim.api.nvim_create_autocmd("OptionSet", { group = group, pattern = "background", callback = define_highlights })
  vim.api.nvim_create_autocmd("BufReadCmd", {
    group = group,
    pattern = report.patterns,
    callback = function(event)
      report.read(event.buf)
    end,
  })
  local follow_cursor = vim.schedule_wrap(require("ptx-lsp.side_by_side").follow_cursor)
  vim.api.nvim_create_autocmd({ "CursorMoved", "WinClosed", "LspAttach" }, {
    group = group,
    callback = function()
      follow_cursor()
    end,
  })
  if options.hints == true then
    vim.api.nvim_create_autocmd({ "WinScrolled", "BufWinEnter", "CursorMoved" }, {
      group = group,
      callback = require("ptx-lsp.hints").follow_windows,
    })
  end
  vim.api.nvim_create_autocmd("LspDetach", {
    group = group,
    callback = function(event)
      local client = vim.lsp.get_client_by_id(event.data.client_id)
      if client and client.name == server.name then
        display.forget(event.buf)
      end
    end,
  })
  -- Neovim only logs a server that it cannot find.
  vim.api.nvim_create_autocmd("FileType", {
    group = group,
    pattern = "ptx",
    once = true,
    callback = vim.schedule_wrap(function()
      local problem = server.missing()
      if problem then
        server.notify(problem, vim.log.levels.WARN)
      end
    end),
  })

  define_highlights()
  require("ptx-lsp.commands").define(options)
  vim.lsp.enable(server.name)
end

--- Which profile a buffer shows and how well it matches, or why there is none.
---@param bufnr? integer the current buffer by default
---@return ptx-lsp.Status?
function M.status(bufnr)
  return require("ptx-lsp.display").status(
    (bufnr or 0) == 0 and vim.api.nvim_get_current_buf() or bufnr --[[@as integer]]
  )
end

--- The status in a few words, with each choice that changes the figures. Empty in a source file that no profile
--- covers, and in any other file.
---@return string
function M.statusline()
  local status = M.status()
  local is_building = status and status.build and status.build.state ~= "off"
  if not status or (vim.bo.filetype ~= "ptx" and status.state == "none" and not is_building) then
    return ""
  end
  -- The reason and the remedy follow the first sentence, and are for :checkhealth.
  local words = { (status.summary:gsub("%. .*", "")) }
  for _, mode in ipairs(status.modes or {}) do
    table.insert(words, mode.label)
  end
  return table.concat(words, " · ") .. (status.read_only and " · read-only" or "")
end

return M
