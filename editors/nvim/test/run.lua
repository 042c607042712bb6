-- PTX_LSP_BIN=... NCU_SAMPLES=... nvim --clean --headless -l test/run.lua [part of a test's name]
local folder = vim.fs.dirname(vim.fs.abspath(arg[0]))
package.path = folder .. "/?.lua;" .. package.path

for name in vim.fs.dir(folder .. "/cases") do
  dofile(vim.fs.joinpath(folder, "cases", name))
end
require("harness").run_all(arg[1])
