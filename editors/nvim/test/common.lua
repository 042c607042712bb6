-- The files that the tests open, and the lines that they look at.
local M = {}

M.PTX, M.STATS = "before/tour.sm_70.ptx", "before/gpgpu_inst_stats.txt"
M.CONFLICT, M.DIVERGENT, M.HOTTEST = 68, 124, 182
M.SOURCE_CONFLICT = 20
--- An expression for the number of lines with heat.
M.SIGNS = "#vim.api.nvim_buf_get_extmarks(0, vim.api.nvim_get_namespaces()['ptx-lsp.heat'], 0, -1, {})"

function M.open(editor, file, options)
  editor:lua("require('ptx-lsp').setup(...)", options or vim.empty_dict())
  editor:command("edit " .. file)
end

function M.open_tour(editor, options)
  M.open(editor, M.PTX, options)
  editor:expect_state("exact")
end

function M.sample(name)
  local samples = assert(vim.env.NCU_SAMPLES, "set NCU_SAMPLES to Nsight Compute's extras/samples")
  return ("%s/sharedBankConflicts/%s.ncu-rep"):format(samples, name)
end

return M
