-- The plugin's highlight groups follow 'background', unless the user or a colour scheme has defined them.
local M = {}

--- How each group looked after it was last defined here.
---@type table<string, table?>
local own = {}

--- A `default` definition would also yield to the plugin's own, which was made for the other background.
---@param name string
---@param look vim.api.keyset.highlight
function M.define(name, look)
  local present = vim.api.nvim_get_hl(0, { name = name })
  if vim.tbl_isempty(present) or vim.deep_equal(present, own[name]) then
    vim.api.nvim_set_hl(0, name, look)
    own[name] = vim.api.nvim_get_hl(0, { name = name })
  end
end

return M
