import * as vscode from "vscode";
import type * as lsp from "vscode-languageclient/node";

interface Bound {
  id: string;
  registration: vscode.Disposable;
}

/** Tells the server which commands this client has for lenses that must ask the user something. */
export const PROMPTS: lsp.StaticFeature = {
  fillClientCapabilities: (capabilities) => {
    capabilities.experimental = {
      commands: ["ptx.setKernelBlockSize", "ptx.pairKernel", "ptx.pickBuild", "ptx.record", "ptx.allowOpcode"],
    };
  },
  initialize: () => undefined,
  getState: () => ({ kind: "static" }),
  clear: () => undefined,
};

/**
 * VS Code forgets a lens's arguments at each refresh, but leaves the old lens on the screen for a moment, and a click
 * on it then fails. So each lens gets a command of its own, which needs no arguments and lasts while its file is open.
 */
export class LensCommands implements vscode.Disposable {
  private readonly byDocument = new Map<string, Map<string, Bound>>();
  private count = 0;
  private readonly listener = vscode.workspace.onDidCloseTextDocument(({ uri }) => {
    this.forget(uri.toString());
  });

  /** `name` keeps the commands of two kinds of lens apart. */
  constructor(private readonly name: string) {}

  bind(document: vscode.TextDocument, lens: vscode.CodeLens): vscode.CodeLens {
    if (!lens.command?.arguments) return lens;
    const { title, command } = lens.command;
    const given: unknown[] = lens.command.arguments;
    const [uri, key] = [document.uri.toString(), JSON.stringify([command, given])];
    const commands = this.byDocument.get(uri) ?? new Map<string, Bound>();
    this.byDocument.set(uri, commands);
    let id = commands.get(key)?.id;
    if (!id) {
      id = `_ptx.${this.name}${this.count++}`;
      const run = (): unknown => vscode.commands.executeCommand(command, ...given);
      commands.set(key, { id, registration: vscode.commands.registerCommand(id, run) });
    }
    return new vscode.CodeLens(lens.range, { title, command: id });
  }

  dispose(): void {
    this.listener.dispose();
    for (const uri of this.byDocument.keys()) this.forget(uri);
  }

  private forget(uri: string): void {
    for (const { registration } of this.byDocument.get(uri)?.values() ?? []) registration.dispose();
    this.byDocument.delete(uri);
  }
}
