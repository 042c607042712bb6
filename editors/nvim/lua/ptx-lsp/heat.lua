-- Heat in the sign column.
local highlights = require("ptx-lsp.highlights")
local server = require("ptx-lsp.server")

local M = {}

local namespace = vim.api.nvim_create_namespace("ptx-lsp.heat")

local MOST_LINES = 2000
-- Below diagnostics (10), which share the column.
local PRIORITY = 8

-- The bar grows with the heat, so that it reads without colour too.
local levels = {
  { sign = "▎", dark = "#d9a441", light = "#a87408", cterm = 178 },
  { sign = "▌", dark = "#f08c2e", light = "#c96400", cterm = 208 },
  { sign = "▊", dark = "#ff6a2e", light = "#d94400", cterm = 202 },
  { sign = "█", dark = "#ff3b30", light = "#c4150c", cterm = 196 },
}

function M.define_highlights()
  for heat, level in ipairs(levels) do
    highlights.define("PtxHeat" .. heat, { fg = level[vim.o.background], ctermfg = level.cterm })
  end
end

---@param bufnr integer
function M.clear(bufnr)
  vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
end

---@param client vim.lsp.Client
---@param bufnr integer
function M.refresh(client, bufnr)
  server.about_buffer(client, bufnr, "ptx-lsp/hotLines", { limit = MOST_LINES }, function(result)
    M.clear(bufnr)
    for _, line in ipairs(result and result.lines or {}) do
      if levels[line.heat] then
        vim.api.nvim_buf_set_extmark(bufnr, namespace, line.line - 1, 0, {
          sign_text = levels[line.heat].sign,
          sign_hl_group = "PtxHeat" .. line.heat,
          priority = PRIORITY,
          strict = false,
        })
      end
    end
  end)
end

return M
