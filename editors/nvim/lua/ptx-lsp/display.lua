-- Keeps a buffer's hints, lenses and heat in step with the server's status.
local heat = require("ptx-lsp.heat")
local hints = require("ptx-lsp.hints")

local M = {}

---@class (private) ptx-lsp.Shown
---@field status ptx-lsp.Status
---@field tick integer the buffer's changedtick when the status came
---@field hinted? boolean hints were turned on once; after that the switch is the user's
---@field has_lenses? boolean the same for lenses

---@type table<integer, ptx-lsp.Shown?>
local shown = {}

--- Neovim refreshes only the buffers in a window, so a hidden one would keep the last run's numbers.
---@param bufnr integer
local function refresh_hidden_hints(bufnr)
  if #vim.fn.win_findbuf(bufnr) == 0 and vim.lsp.inlay_hint.is_enabled({ bufnr = bufnr }) then
    vim.lsp.inlay_hint.enable(false, { bufnr = bufnr })
    vim.lsp.inlay_hint.enable(true, { bufnr = bufnr })
  end
end

---@param bufnr integer
---@param previous? ptx-lsp.Shown
local function show_lenses(bufnr, previous)
  local filter = { bufnr = bufnr }
  if not vim.lsp.codelens.enable then
    ---@diagnostic disable-next-line: deprecated
    vim.lsp.codelens.refresh(filter) -- Neovim 0.11
  elseif not previous then
    vim.lsp.codelens.enable(true, filter)
  elseif previous.tick == vim.b[bufnr].changedtick and vim.lsp.codelens.is_enabled(filter) then
    -- The profile changed. Neovim 0.12 ignores the server's request to refresh once the buffer has been edited.
    vim.lsp.codelens.enable(false, filter)
    vim.lsp.codelens.enable(true, filter)
  end
end

---@param bufnr integer
---@return ptx-lsp.Status?
function M.status(bufnr)
  return shown[bufnr] and shown[bufnr].status
end

---@param client vim.lsp.Client
---@param status ptx-lsp.Status
---@param options ptx-lsp.Options
function M.update(client, status, options)
  local bufnr = vim.uri_to_bufnr(status.uri)
  if not client.attached_buffers[bufnr] then
    return
  end
  local previous = shown[bufnr]
  local current = { status = status, tick = vim.b[bufnr].changedtick }
  if previous then
    current.hinted, current.has_lenses = previous.hinted, previous.has_lenses
  end
  shown[bufnr] = current

  local is_ptx = vim.bo[bufnr].filetype == "ptx"
  -- Neovim's switches also turn on clangd's or pyright's hints and lenses, so a file without figures is left alone.
  local has_figures = is_ptx or not vim.list_contains({ "none", "loading", "refused" }, status.state)
  if options.hints == true then
    hints.refresh(client, bufnr)
  elseif options.hints == "inlay" and has_figures and not current.hinted then
    current.hinted = true
    vim.lsp.inlay_hint.enable(true, { bufnr = bufnr })
  else
    refresh_hidden_hints(bufnr)
  end
  if options.lenses and (has_figures or current.has_lenses) then
    show_lenses(bufnr, current.has_lenses and previous or nil)
    current.has_lenses = true
  end
  if options.heat then
    heat.refresh(client, bufnr)
  end
  require("ptx-lsp.advice").refresh(status.uri)
  require("ptx-lsp.build").offer(bufnr, status)
  vim.api.nvim_exec_autocmds("User", { pattern = "PtxStatus", modeline = false, data = { buf = bufnr } })
  vim.cmd.redrawstatus({ bang = true })
end

---@param bufnr integer
function M.forget(bufnr)
  shown[bufnr] = nil
  heat.clear(bufnr)
  hints.clear(bufnr)
end

return M
