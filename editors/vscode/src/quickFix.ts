import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient/node";

/**
 * A proof takes seconds. If the cursor has just moved, or the file's problems change meanwhile, VS Code drops the
 * user's Quick Fix for a question of its own, and shows no menu. So the answer is awaited, and the menu is then opened
 * again if the user is still there. The server has kept the proof.
 */
export const keepQuickFix: lsp.Middleware["provideCodeActions"] = async (document, range, context, token, next) => {
  const { version } = document;
  const isAtCursor = (): boolean => {
    const editor = vscode.window.activeTextEditor;
    return editor?.document === document && document.version === version && editor.selection.isEqual(range);
  };
  const isAsked = context.triggerKind === vscode.CodeActionTriggerKind.Invoke && isAtCursor();
  if (!isAsked) return next(document, range, context, token);

  const actions = await next(document, range, context, new vscode.CancellationTokenSource().token);
  const hasFix = actions?.some((action) => "kind" in action && action.kind?.value === "quickfix");
  if (token.isCancellationRequested && hasFix && isAtCursor()) {
    void vscode.commands.executeCommand("editor.action.quickFix");
  }
  return actions;
};
