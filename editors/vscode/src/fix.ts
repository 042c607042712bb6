import * as vscode from "vscode";
import { RequestType, type WorkspaceEdit } from "vscode-languageclient/node";
import type { Place } from "./protocol";
import type { Server } from "./server";
import { literal, notify } from "./text";

export type FixPlace = Place & { kind: string };

const fixesRequest = new RequestType<
  FixPlace,
  { fixes: { title: string; edit: WorkspaceEdit }[]; rejected: { reason: string }[] },
  void
>("ptx-lsp/fixes");

/** For an item of advice. The server shows its progress, and the user sees what the edit does before it is made. */
export async function fix(server: Server, place: FixPlace): Promise<void> {
  const { fixes, rejected } = await server.request(fixesRequest, place);
  if (fixes.length === 0) {
    notify("Warning", `No proven edit: ${rejected[0]?.reason ?? "none is known for this line"}.`);
    return;
  }
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(place.uri));
  const { version } = document;
  const items = fixes.map(({ title, edit }) => ({ label: literal(title), edits: edit.changes?.[place.uri] ?? [] }));
  const chosen = await vscode.window.showQuickPick(items, { placeHolder: "Fix" });
  if (!chosen || document.version !== version) return;
  const editor = await vscode.window.showTextDocument(document);
  await editor.edit((builder) => {
    for (const { range, newText } of chosen.edits) {
      const { start, end } = range;
      builder.replace(new vscode.Range(start.line, start.character, end.line, end.character), newText);
    }
  });
}
