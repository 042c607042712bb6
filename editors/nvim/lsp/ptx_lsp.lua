-- The configuration behind vim.lsp.enable("ptx_lsp"). It needs no other file, so it can be copied on its own.

-- What the server offers on CUDA and Python files. The rest belongs to their language's server: left in, it would
-- answer every rename with "Nothing to rename".
local source_methods = { "did", "inlayHint", "hover", "codeAction", "codeLens" }

---@param bufnr integer
---@return string?
local function project_of(bufnr)
  return vim.fs.root(bufnr, ".git")
end

---@param bufnr integer
---@return boolean
local function is_plain_c(bufnr)
  if not vim.list_contains({ "c", "cpp" }, vim.bo[bufnr].filetype) then
    return false
  end
  local text = table.concat(vim.api.nvim_buf_get_lines(bufnr, 0, -1, true), "\n")
  return not (text:find("__global__") or text:find("__device__") or text:find("<<<[^;<][^;]*>>>%s*%("))
end

---@param method string
---@return boolean
local function is_ptx_only(method)
  local feature = method:match("^textDocument/(.*)")
  return feature ~= nil
    and not vim.iter(source_methods):any(function(prefix)
      return vim.startswith(feature, prefix)
    end)
end

---@type vim.lsp.Config
return {
  cmd = { "ptx-lsp", "--stdio" },
  filetypes = { "ptx", "cuda", "python", "c", "cpp" },

  root_dir = function(bufnr, on_dir)
    local sources = vim.tbl_get(vim.lsp.config.ptx_lsp, "settings", "ptx-lsp", "hints", "source") ~= false
    if sources and not is_plain_c(bufnr) or vim.bo[bufnr].filetype == "ptx" then
      on_dir(project_of(bufnr))
    end
  end,

  -- One server for all projects: a report's PTX opens in the cache folder, and must reach the server that read it.
  reuse_client = function(client, config)
    return client.name == config.name and not client:is_stopped()
  end,

  before_init = function(params, config)
    params.initializationOptions = vim.tbl_get(config, "settings", "ptx-lsp")
  end,

  on_init = function(client)
    -- The plugin draws them itself, and a user's inlay hints would show each a second time.
    if vim.tbl_get(client.config, "draws_hints") then
      client.server_capabilities.inlayHintProvider = nil
    end
    local supports_method = client.supports_method
    ---@diagnostic disable-next-line: duplicate-set-field
    client.supports_method = function(self, method, bufnr)
      local in_source = type(bufnr) == "number" and vim.bo[bufnr].filetype ~= "ptx"
      return not (in_source and is_ptx_only(method)) and supports_method(self, method, bufnr)
    end
  end,

  on_attach = function(client, bufnr)
    local root = project_of(bufnr)
    local folder = root and { uri = vim.uri_from_fname(root), name = root }
    local known = client.workspace_folders or {}
    if folder and not vim.iter(known):any(function(other)
      return other.uri == folder.uri
    end) then
      client.workspace_folders = vim.list_extend({ folder }, known)
      client:notify("workspace/didChangeWorkspaceFolders", { event = { added = { folder }, removed = {} } })
    end
  end,
}
