-- The choices that change the figures: a kernel's block size and its counterpart in a baseline, and undoing any.
local lists = require("ptx-lsp.lists")
local server = require("ptx-lsp.server")

local M = {}

---@class ptx-lsp.KernelPlace
---@field uri string
---@field kernel? string none lets the user pick one
---@field size? string the block size that it has now

--- Asks again, with the reason, until the size is one that the kernel can have.
---@param place ptx-lsp.KernelPlace
---@param problem? string
local function ask_block_size(place, problem)
  local prompt = problem and problem .. ". Threads per block: " or "Threads per block (256, 16x16, or empty for none): "
  vim.ui.input({ prompt = prompt, default = place.size }, function(text)
    local chosen = { uri = place.uri, kernel = place.kernel, size = text and vim.trim(text) }
    if chosen.size == "" then
      server.execute("setBlockSize", { uri = place.uri, kernel = place.kernel })
    elseif chosen.size then
      server.request("ptx-lsp/checkBlockSize", chosen, function(result)
        if result.problem then
          ask_block_size(chosen, result.problem)
        else
          server.execute("setBlockSize", chosen)
        end
      end)
    end
  end)
end

---@param place ptx-lsp.KernelPlace
function M.set_block_size(place)
  if place.kernel then
    ask_block_size(place)
    return
  end
  server.request("ptx-lsp/kernels", { uri = place.uri }, function(result)
    lists.pick_kernel(result.kernels, "Kernel to set it for", function(kernel)
      ask_block_size({ uri = place.uri, kernel = kernel.name })
    end)
  end)
end

---@param place ptx-lsp.KernelPlace
function M.pair(place)
  server.request("ptx-lsp/pairs", { uri = place.uri }, function(result)
    local function pick_counterpart(name)
      lists.pick_kernel(result.baseline, "Its counterpart in the baseline", function(earlier)
        server.execute("pairKernel", { uri = place.uri, kernel = name, baseline = earlier.name })
      end)
    end
    if place.kernel then
      pick_counterpart(place.kernel)
    else
      lists.pick_kernel(result.kernels, "Kernel of this file", function(kernel)
        pick_counterpart(kernel.name)
      end)
    end
  end)
end

---@param kernel { uri: string, line: integer, builds: { instance: integer, label: string, summary: string }[] }
local function pick_build(kernel)
  vim.ui.select(kernel.builds, {
    prompt = "Build whose PTX to open",
    format_item = function(build)
      return ("%s: %s"):format(build.label, build.summary)
    end,
  }, function(build)
    if build then
      server.execute("gotoPtx", { uri = kernel.uri, line = kernel.line, instance = build.instance })
    end
  end)
end

---@param mode ptx-lsp.Mode
local function undo(mode)
  local client = server.client()
  if mode.clear then
    server.run(mode.clear)
  elseif client and mode.setting then
    local settings = client.settings["ptx-lsp"] --[[@as table]]
    settings[mode.setting] = nil
    client:notify("workspace/didChangeConfiguration", { settings = client.settings })
  end
end

function M.clear()
  local modes = (require("ptx-lsp").status() or {}).modes or {}
  if #modes == 0 then
    server.notify("no launch, baseline or block size is chosen for this file", vim.log.levels.INFO)
    return
  end
  vim.ui.select(modes, {
    prompt = "Clear",
    format_item = function(mode)
      return mode.label
    end,
  }, function(mode)
    if mode then
      undo(mode)
    end
  end)
end

--- What the server's lenses may run, by the names that it knows.
M.for_lenses = {
  ["ptx.setKernelBlockSize"] = function(command)
    M.set_block_size(command.arguments[1])
  end,
  ["ptx.pairKernel"] = function(command)
    M.pair(command.arguments[1])
  end,
  ["ptx.pickBuild"] = function(command)
    pick_build(command.arguments[1])
  end,
  ["ptx.record"] = function(command)
    require("ptx-lsp.record").record(command.arguments[1])
  end,
}

return M
