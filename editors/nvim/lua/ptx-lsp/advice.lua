-- What to fix, as a quickfix list.
local server = require("ptx-lsp.server")

local M = {}

--- The last list that was made.
---@type { id: integer, uri: string, entries: vim.quickfix.entry[] }?
local listed

--- Each kernel with what limits it and its items. Kernels follow their best item, then their time. Only the items are
--- entries that :cnext stops at.
---@param uri string
---@param result { advice: ptx-lsp.Advice[], kernels: ptx-lsp.Kernel[], remarks: string[] }
---@return vim.quickfix.entry[]
local function entries_of(uri, result)
  local names, items_of, kernels = {}, {}, {}
  local function key_of(name, configuration)
    return configuration and ("%s · %s"):format(name, configuration) or name
  end
  local function meet(name)
    if not items_of[name] then
      items_of[name] = {}
      table.insert(names, name)
    end
    return items_of[name]
  end
  for _, item in ipairs(result.advice) do
    table.insert(meet(key_of(item.kernel, item.configuration)), item)
  end
  for _, kernel in ipairs(result.kernels) do
    local key = key_of(kernel.name, kernel.configuration)
    kernels[key] = kernels[key] or kernel
    if kernel.limit then
      meet(key)
    end
  end

  local entries, count = {}, 0
  for _, name in ipairs(names) do
    local kernel = kernels[name] or { short_name = name, summary = "" }
    local title = key_of(kernel.short_name, kernel.configuration)
    table.insert(entries, { text = ("%s: %s"):format(title, kernel.limit or kernel.summary) })
    for _, item in ipairs(items_of[name]) do
      count = count + 1
      table.insert(entries, {
        filename = vim.uri_to_fname(item.uri or uri),
        lnum = item.line or kernel.line,
        text = ("%d. %s (%s)"):format(count, item.message, item.worth),
        user_data = { fix = item.fixable and item.line and { uri = uri, line = item.line, kind = item.kind } },
      })
      table.insert(entries, { text = "   " .. item.cure .. (item.fixable and " :PtxFix tries it." or "") })
    end
  end
  for _, remark in ipairs(result.remarks) do
    table.insert(entries, { text = remark })
  end
  local build = (require("ptx-lsp").status(vim.uri_to_bufnr(uri)) or {}).build
  if #result.kernels == 0 and build and build.state == "off" then
    table.insert(entries, { text = ":PtxBuild compiles it on each save." })
  end
  return entries
end

---@param uri string
function M.show(uri)
  server.request("ptx-lsp/advice", { uri = uri }, function(result)
    local entries = entries_of(uri, result)
    if require("ptx-lsp.lists").quickfix("What to fix", entries, "no fault was found") then
      vim.wo[0][0].wrap, vim.wo[0][0].linebreak = true, true
      listed = { id = vim.fn.getqflist({ id = 0 }).id, uri = uri, entries = entries }
      -- A status may have come since the question was put.
      M.refresh(uri)
    end
  end)
end

--- While the list is on the screen it follows its file, since a build may end after it was made.
---@param uri string
function M.refresh(uri)
  local list, shown = listed, vim.fn.getqflist({ id = 0, winid = 0 })
  if not list or list.uri ~= uri or list.id ~= shown.id or shown.winid == 0 then
    return
  end
  server.request("ptx-lsp/advice", { uri = uri }, function(result)
    local entries = entries_of(uri, result)
    if not vim.deep_equal(entries, list.entries) then
      list.entries = entries
      local index = vim.fn.getqflist({ id = list.id, idx = 0 }).idx
      vim.fn.setqflist({}, "r", { id = list.id, items = entries, idx = index })
    end
  end)
end

return M
