-- Opens a file that Bob has reserved, types into his lines, and reserves another file. An error makes Neovim exit with 1.

--- Waits until the current buffer has a diagnostic with these words on this line, counted from 1.
local function wait_for_mark(line, severity, words)
  local function is_there()
    return vim.iter(vim.diagnostic.get(0, { lnum = line - 1, severity = severity })):any(function(found)
      return found.message:find(words, 1, true) ~= nil
    end)
  end
  assert(vim.wait(60000, is_there), words .. " is not in " .. vim.inspect(vim.diagnostic.get(0)))
end

vim.cmd.edit("src/a.rs")
wait_for_mark(1, vim.diagnostic.severity.WARN, "reserved for PROJ-2 by bob")
wait_for_mark(10, vim.diagnostic.severity.HINT, "changes these lines")

vim.api.nvim_buf_set_lines(0, 2, 2, true, { "😀 one", "two" })
vim.api.nvim_buf_set_text(0, 11, 0, 11, 0, { "mine " })
wait_for_mark(12, vim.diagnostic.severity.WARN, "Your change conflicts")

vim.api.nvim_win_set_cursor(0, { 12, 0 })
local client = assert(vim.lsp.get_clients({ name = "abcd" })[1])
local hover = assert(client:request_sync("textDocument/hover", vim.lsp.util.make_position_params(0, "utf-16"), 60000))
assert(hover.result.contents.value:find("Rename options", 1, true), vim.inspect(hover))

local messages = {}
vim.lsp.handlers["window/showMessage"] = function(_, shown)
  table.insert(messages, shown.message)
end
vim.cmd.edit({ "src/b.rs", bang = true })
local function is_offered()
  local params = { textDocument = vim.lsp.util.make_text_document_params(), context = { diagnostics = {} } }
  return #client:request_sync("textDocument/codeAction", params, 60000).result > 0
end
assert(vim.wait(60000, is_offered))
vim.lsp.buf.code_action({
  apply = true,
  filter = function(action)
    return action.title:find("Reserve this file") ~= nil
  end,
})
local function is_reserved()
  return table.concat(messages):find("reserved PROJ-1", 1, true) ~= nil
end
assert(vim.wait(60000, is_reserved), vim.inspect(messages))
