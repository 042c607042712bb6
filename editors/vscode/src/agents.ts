import * as vscode from "vscode";
import type { Server } from "./server";
import { SECTION, serverSettings } from "./settings";

interface Definition {
  cwd?: vscode.Uri;
}

/** What VS Code has from 1.101 on. The extension also runs on earlier versions, and on forks without it. */
interface McpApi {
  McpStdioServerDefinition?: new (label: string, command: string, args: string[]) => Definition;
  lm?: {
    registerMcpServerDefinitionProvider?: (
      id: string,
      provider: { onDidChangeMcpServerDefinitions: vscode.Event<void>; provideMcpServerDefinitions(): Definition[] },
    ) => vscode.Disposable;
  };
}

/** Offers `ptx-lsp mcp` to the editor's agents. It compiles only where the user lets the language server do so. */
export function offerToAgents(server: Server): vscode.Disposable {
  const { lm, McpStdioServerDefinition } = vscode as McpApi;
  if (!lm?.registerMcpServerDefinitionProvider || !McpStdioServerDefinition) return vscode.Disposable.from();
  const definitions = (): Definition[] => {
    const [first, ...others] = vscode.workspace.workspaceFolders?.filter(({ uri }) => uri.scheme === "file") ?? [];
    if (!first || !vscode.workspace.isTrusted) return [];
    const args = ["mcp", ...permissions(server), ...others.flatMap(({ uri }) => ["--folder", uri.fsPath])];
    const definition = new McpStdioServerDefinition(SECTION, server.program(), args);
    definition.cwd = first.uri;
    return [definition];
  };
  const changed = new vscode.EventEmitter<void>();
  let offered = JSON.stringify(definitions());
  const update = (): void => {
    const before = offered;
    offered = JSON.stringify(definitions());
    if (offered !== before) changed.fire();
  };
  return vscode.Disposable.from(
    changed,
    lm.registerMcpServerDefinitionProvider(SECTION, {
      onDidChangeMcpServerDefinitions: changed.event,
      provideMcpServerDefinitions: definitions,
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(update),
    vscode.workspace.onDidChangeWorkspaceFolders(update),
    vscode.workspace.onDidChangeConfiguration(update),
    // The answer to the offer to compile has no event of its own, but a new status follows it.
    server.onChange(update),
  );
}

function permissions(server: Server): string[] {
  const { ptxas, build } = serverSettings(server.memory) as Record<string, { enabled?: boolean } | undefined>;
  if (ptxas?.enabled === false) return ["--no-ptxas"];
  return build?.enabled ? ["--build"] : [];
}
