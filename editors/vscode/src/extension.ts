import type * as vscode from "vscode";
import { showAdviceView } from "./adviceView";
import { offerToAgents } from "./agents";
import { offerToBuild } from "./build";
import { registerCommands } from "./commands";
import { Focus } from "./focus";
import { showHeat } from "./heat";
import { showHints } from "./hints";
import { showHotLinesView } from "./hotLinesView";
import { showReports } from "./reportEditor";
import { Server } from "./server";
import { markMatchingLines } from "./sideBySide";
import { explainSizeLimit } from "./sizeLimit";
import { showStatusItem } from "./statusItem";
import { showTracesAsPages } from "./traceTabs";

let server: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  server = new Server(context);
  const focus = new Focus(server);
  context.subscriptions.push(
    focus,
    showStatusItem(server, focus),
    showAdviceView(server, focus, context),
    showHotLinesView(server, focus),
    showReports(server, context),
    showTracesAsPages(server),
    showHints(server),
    markMatchingLines(server),
    showHeat(server),
    explainSizeLimit(),
    offerToBuild(server, focus),
    offerToAgents(server),
    ...registerCommands(server, focus, context.workspaceState),
  );
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
