-- Source and PTX beside each other: the way from one to the other, and the lines that match the cursor's.
local highlights = require("ptx-lsp.highlights")
local server = require("ptx-lsp.server")

local M = {}

local namespace = vim.api.nvim_create_namespace("ptx-lsp.matches")

---@type table<integer, true>
local marked = {}
local latest = 0

function M.define_highlights()
  local dark = vim.o.background == "dark"
  highlights.define("PtxMatch", { bg = dark and "#0f2a4d" or "#c4dcf7", ctermbg = dark and 17 or 153 })
end

--- In the window that already shows the file, or else in the current one or a new one beside it.
---@param place ptx-lsp.Place
---@param beside? boolean
function M.open(place, beside)
  local bufnr = vim.uri_to_bufnr(place.uri)
  local window = vim.fn.bufwinid(bufnr)
  vim.cmd("normal! m'")
  if window ~= -1 then
    vim.api.nvim_set_current_win(window)
  else
    vim.bo[bufnr].buflisted = true
    vim.cmd((beside and "rightbelow vertical sbuffer %d" or "buffer %d"):format(bufnr))
  end
  vim.fn.cursor(place.line, 1)
  vim.cmd("normal! ^zz")
end

---@param uri string
function M.open_counterpart(uri)
  server.request("ptx-lsp/counterpart", { uri = uri, line = vim.fn.line(".") }, function(place)
    M.open(place, true)
  end)
end

---@param bufnr integer
---@param lines integer[]
local function mark(bufnr, lines)
  marked[bufnr] = true
  for _, line in ipairs(lines) do
    vim.api.nvim_buf_set_extmark(bufnr, namespace, line - 1, 0, { line_hl_group = "PtxMatch", strict = false })
  end
end

local function clear()
  for bufnr in pairs(marked) do
    if vim.api.nvim_buf_is_valid(bufnr) then
      vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
    end
  end
  marked = {}
end

---@param window integer
---@param lines integer[]
local function bring_into_view(window, lines)
  local top, bottom = vim.fn.line("w0", window), vim.fn.line("w$", window)
  if not vim.iter(lines):any(function(line)
    return top <= line and line <= bottom
  end) then
    vim.api.nvim_win_call(window, function()
      vim.cmd(("keepjumps normal! %dGzz"):format(lines[1]))
    end)
  end
end

--- The windows of this tab that show source if the buffer is PTX, and the other way round.
---@param bufnr integer
---@return integer[]
local function windows_of_other_kind(bufnr)
  return vim.tbl_filter(function(window)
    local other = vim.api.nvim_win_get_buf(window)
    return server.client(other) ~= nil and (vim.bo[other].filetype == "ptx") ~= (vim.bo[bufnr].filetype == "ptx")
  end, vim.api.nvim_tabpage_list_wins(0))
end

function M.follow_cursor()
  local bufnr = vim.api.nvim_get_current_buf()
  local client = server.client(bufnr)
  local windows = client and windows_of_other_kind(bufnr) or {}
  latest = latest + 1
  if not client or #windows == 0 then
    clear()
    return
  end
  -- The old marks stay until the first answer, so that they do not flicker.
  local turn, is_cleared = latest, false
  for _, window in ipairs(windows) do
    local other = vim.api.nvim_win_get_buf(window)
    local params = { line = vim.fn.line("."), other = vim.uri_from_bufnr(other) }
    server.about_buffer(client, bufnr, "ptx-lsp/matchingLines", params, function(result)
      if turn ~= latest or vim.fn.winbufnr(window) ~= other then
        return
      end
      if not is_cleared then
        clear()
        is_cleared = true
      end
      if result and #result.other > 0 then
        mark(bufnr, result.own)
        mark(other, result.other)
        bring_into_view(window, result.other)
      end
    end)
  end
end

return M
