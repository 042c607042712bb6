-- Proven edits, for an item in the list of advice or for the cursor's line.
local server = require("ptx-lsp.server")

local M = {}

---@class ptx-lsp.FixPlace
---@field uri string
---@field line integer
---@field kind? string

---@return ptx-lsp.FixPlace?
local function place_at_cursor()
  local line = vim.fn.line(".")
  if vim.bo.buftype ~= "quickfix" then
    return { uri = vim.uri_from_bufnr(0), line = line }
  end
  -- An item's cure is on the line below it.
  local entries = vim.fn.getqflist()
  local entry = entries[line] and entries[line].valid == 1 and entries[line] or entries[line - 1]
  return entry and type(entry.user_data) == "table" and entry.user_data.fix or nil
end

---@param result { fixes: { title: string, edit: lsp.WorkspaceEdit }[], rejected: { reason: string }[] }
---@param bufnr integer
local function offer(result, bufnr)
  if #result.fixes == 0 then
    local reason = result.rejected[1] and result.rejected[1].reason or "none is known for this line"
    server.notify("no proven edit: " .. reason, vim.log.levels.INFO)
    return
  end
  local tick = vim.b[bufnr].changedtick
  local function title_of(fix)
    return fix.title
  end
  vim.ui.select(result.fixes, { prompt = "Fix", format_item = title_of }, function(fix)
    local client = server.client(bufnr)
    if fix and client and vim.b[bufnr].changedtick == tick then
      vim.lsp.util.apply_workspace_edit(fix.edit, client.offset_encoding)
    end
  end)
end

function M.run()
  local place = place_at_cursor()
  if not place then
    server.notify("this line of the list has no edit", vim.log.levels.INFO)
    return
  end
  server.notify("proving a fix…", vim.log.levels.INFO)
  server.request("ptx-lsp/fixes", place, function(result)
    offer(result, vim.uri_to_bufnr(place.uri))
  end)
end

return M
