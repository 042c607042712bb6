-- Hints in one column, with findings and predictions marked. Neovim draws an inlay hint in one colour, after the code.
local highlights = require("ptx-lsp.highlights")
local server = require("ptx-lsp.server")

local M = {}

local namespace = vim.api.nvim_create_namespace("ptx-lsp.hints")

-- A line that is this much wider than the median does not push the column out. Its hint follows it.
local MOST_SLACK = 24
-- Nor does one that is wider than this, so that findings stay inside a narrow window.
local WIDEST_COLUMN = 52
local GAP = 2
-- Before the text of diagnostics, which would push a hint out of its column.
local PRIORITY = 50

-- The server predicts only so much for one request, so a longer buffer is asked about around its window.
local MOST_LINES = 20000

local is_hidden = false

local groups = {
  share = "PtxShare",
  finding = "PtxFinding",
  prediction = "PtxPrediction",
  gone = "PtxGone",
  stale = "PtxStale",
  figure = "PtxFigure",
}

function M.define_highlights()
  local function by_background(dark, light)
    return vim.o.background == "dark" and dark or light
  end
  local grey = by_background("#a8adb3", "#51565c")
  ---@type table<string, vim.api.keyset.highlight>
  local looks = {
    PtxShare = { bold = true },
    PtxFinding = {
      fg = by_background("#1f1400", "#ffffff"),
      bg = by_background("#ffc069", "#b3260c"),
      ctermfg = by_background(16, 231),
      ctermbg = by_background(215, 124),
      bold = true,
    },
    PtxPrediction = {
      fg = by_background("#c5a8ff", "#5b2db3"),
      ctermfg = by_background(183, 55),
      italic = true,
      underdashed = true,
    },
    PtxGone = { fg = by_background("#6fdd8b", "#0d5c22"), ctermfg = by_background(114, 22), bold = true },
    PtxStale = { fg = grey, ctermfg = by_background(248, 240), italic = true },
    PtxFigure = { fg = grey, ctermfg = by_background(248, 240) },
  }
  for name, look in pairs(looks) do
    highlights.define(name, look)
  end
end

--- The pieces of text with their highlight groups.
---@param parts ptx-lsp.Part[]
---@return [string, string?][]
function M.chunks(parts)
  local chunks = {}
  for index, part in ipairs(parts) do
    local formats = { finding = " %s ", share = "%3s" }
    if index > 1 then
      local is_plain = part.kind == parts[index - 1].kind and part.kind ~= "finding"
      table.insert(chunks, is_plain and { " · ", groups.figure } or { " " })
    end
    table.insert(chunks, { (formats[part.kind] or "%s"):format(part.text), groups[part.kind] })
  end
  return chunks
end

---@param bufnr integer
function M.clear(bufnr)
  vim.api.nvim_buf_clear_namespace(bufnr, namespace, 0, -1)
end

---@param hint ptx-lsp.Hint
---@return boolean
local function starts_with_share(hint)
  return hint.parts[1].kind == "share"
end

---@param widths integer[]
---@return integer
local function column_for(widths)
  local sorted = vim.list_slice(widths)
  table.sort(sorted)
  local median = sorted[math.floor(#sorted / 2) + 1]
  return vim.iter(sorted):rfind(function(width)
    return width <= math.min(median + MOST_SLACK, WIDEST_COLUMN)
  end) or 0
end

--- The columns for text in the narrowest window that shows the buffer.
---@param bufnr integer
---@return integer
local function room_in(bufnr)
  local room = vim.o.columns
  for _, window in ipairs(vim.fn.win_findbuf(bufnr)) do
    local info = vim.fn.getwininfo(window)[1]
    room = math.min(room, info.width - info.textoff)
  end
  return room
end

--- From the start of a hint to the end of its last finding.
---@param chunks [string, string?][]
---@return integer? reach none without a finding
local function reach_of(chunks)
  local width, reach = 0, nil
  for _, chunk in ipairs(chunks) do
    width = width + vim.fn.strdisplaywidth(chunk[1])
    if chunk[2] == groups.finding or chunk[2] == groups.prediction then
      reach = width
    end
  end
  return reach
end

---@param bufnr integer
---@param hints ptx-lsp.Hint[]
local function draw(bufnr, hints)
  -- In the buffer, since the width of a tab is its option.
  local widths = vim.api.nvim_buf_call(bufnr, function()
    return vim.tbl_map(function(hint)
      return vim.fn.strdisplaywidth(vim.fn.getline(hint.line))
    end, hints)
  end)
  local column, has_shares = column_for(widths), vim.iter(hints):any(starts_with_share)
  local room = room_in(bufnr)
  vim.b[bufnr].ptx_hinted_room = room
  M.clear(bufnr)
  for index, hint in ipairs(hints) do
    local for_share = has_shares and not starts_with_share(hint) and #"99% " or 0
    local indent = math.max(column - widths[index], 0) + GAP + for_share
    local chunks = M.chunks(hint.parts)
    local reach = reach_of(chunks)
    local mark = { hl_mode = "combine", priority = PRIORITY, invalidate = true, strict = false }
    -- Neovim puts one space of its own after the code.
    if reach and widths[index] + 1 + indent + reach > room then
      local lead = (" "):rep(math.max(math.min(column, room - reach - 2), 0)) .. "↑ "
      mark.virt_lines = { vim.list_extend({ { lead, groups.figure } }, chunks) }
    else
      mark.virt_text = vim.list_extend({ { (" "):rep(indent) } }, chunks)
    end
    vim.api.nvim_buf_set_extmark(bufnr, namespace, hint.line - 1, 0, mark)
  end
end

--- The lines to ask about. They stay the same while the window scrolls a little.
---@param bufnr integer
---@return { first?: integer, last?: integer }
local function page_of(bufnr)
  if vim.api.nvim_buf_line_count(bufnr) <= MOST_LINES then
    return {}
  end
  local window = vim.api.nvim_get_current_buf() == bufnr and vim.api.nvim_get_current_win() or vim.fn.bufwinid(bufnr)
  local step = MOST_LINES / 4
  local first = math.max(math.floor(vim.fn.line("w0", window) / step) - 1, 0) * step + 1
  return { first = first, last = first + MOST_LINES }
end

--- Asks again for each buffer whose window has left its page, or has another width.
function M.follow_windows()
  for _, bufnr in ipairs(vim.fn.tabpagebuflist()) do
    local client, known = server.client(bufnr), vim.b[bufnr]
    local is_resized = known.ptx_hinted_room and known.ptx_hinted_room ~= room_in(bufnr)
    if client and (is_resized or page_of(bufnr).first ~= known.ptx_first_hinted_line) then
      M.refresh(client, bufnr)
    end
  end
end

---@param client vim.lsp.Client
---@param bufnr integer
function M.refresh(client, bufnr)
  local page = page_of(bufnr)
  vim.b[bufnr].ptx_first_hinted_line = page.first
  server.about_buffer(client, bufnr, "ptx-lsp/hints", page, function(result)
    draw(bufnr, result and not is_hidden and result.hints or {})
  end)
end

---@param client vim.lsp.Client
function M.refresh_all(client)
  for bufnr in pairs(client.attached_buffers) do
    M.refresh(client, bufnr)
  end
end

function M.toggle()
  is_hidden = not is_hidden
  local client = server.client()
  if client then
    M.refresh_all(client)
  end
end

return M
