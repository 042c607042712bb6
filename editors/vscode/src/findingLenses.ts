import * as vscode from "vscode";
import type { Row } from "./hintLayout";
import { LensCommands } from "./lenses";
import { literal } from "./text";

/** Repeats a finding above its line, where the line is so long that a narrow window cuts its hint off. */
export class FindingLenses implements vscode.Disposable {
  private readonly findings = new WeakMap<vscode.TextDocument, { version: number; rows: Row[]; key: string }>();
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly commands = new LensCommands("finding");
  private readonly registration = vscode.languages.registerCodeLensProvider(
    { scheme: "*" },
    { onDidChangeCodeLenses: this.changed.event, provideCodeLenses: (document) => this.lensesOf(document) },
  );

  show(document: vscode.TextDocument, all: Row[]): void {
    const { version } = document;
    const rows = all.filter(({ cutOff }) => cutOff !== undefined);
    const key = rows.map(({ line, cutOff = "" }) => `${version} ${line} ${cutOff}`).join("\n");
    if (key === (this.findings.get(document)?.key ?? "")) return;
    this.findings.set(document, { version, rows, key });
    this.changed.fire();
  }

  dispose(): void {
    this.registration.dispose();
    this.commands.dispose();
    this.changed.dispose();
  }

  private lensesOf(document: vscode.TextDocument): vscode.CodeLens[] {
    const known = this.findings.get(document);
    // After an edit the line numbers are stale.
    if (known?.version !== document.version) return [];
    return known.rows.map(({ line, cutOff = "" }) => {
      const place = { uri: document.uri.toString(), line };
      const command = { title: `↓ ${literal(cutOff)}`, command: "ptx.explainLine", arguments: [place] };
      return this.commands.bind(document, new vscode.CodeLens(document.lineAt(line - 1).range, command));
    });
  }
}
