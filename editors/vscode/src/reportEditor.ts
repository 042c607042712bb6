import { basename } from "node:path";
import * as vscode from "vscode";
import { fill, html, link, type Markup } from "./pages/html";
import { reportPage } from "./pages/report";
import { reportRequest, rooflineRequest } from "./protocol";
import type { Server } from "./server";
import { messageOf } from "./text";

const VIEW_TYPE = "ptx.report";
/** A profiler writes its report in many pieces. */
const SETTLE_MS = 500;

export async function openReportPage(report: vscode.Uri): Promise<void> {
  await vscode.commands.executeCommand("vscode.openWith", report, VIEW_TYPE);
}

/** A click on a report or a trace opens its page, which follows the file when it is recorded again. */
export function showReports(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  return vscode.window.registerCustomEditorProvider(VIEW_TYPE, {
    openCustomDocument: (uri: vscode.Uri) => ({ uri, dispose: () => undefined }),
    resolveCustomEditor: ({ uri }: vscode.CustomDocument, panel: vscode.WebviewPanel) => {
      let latest: symbol | undefined;
      let timer: NodeJS.Timeout | undefined;
      const render = async (): Promise<void> => {
        const turn = (latest = Symbol());
        const path = uri.fsPath;
        const show = (page: Markup): void => {
          if (latest === turn) fill(panel.webview, context, page);
        };
        try {
          const report = await server.request(reportRequest, { path });
          show(reportPage(path, report));
          if (report.trace) return;
          void server.request(rooflineRequest, { path }).then(
            (roofline) => {
              if (roofline.html) show(reportPage(path, report, roofline.html));
            },
            (error: unknown) => {
              server.log.appendLine(`No roofline for ${path}: ${messageOf(error)}`);
            },
          );
        } catch (error) {
          show(
            html`<main>
              <h1>${basename(path)}</h1>
              <aside>${messageOf(error)} ${server.failure && link("Restart the server", "ptx.restartServer")}</aside>
              <p>${link("Open it with another editor", "workbench.action.reopenWithEditor")}</p>
            </main>`,
          );
        }
      };
      const renderSoon = (changed?: vscode.Uri): void => {
        if (changed && changed.fsPath !== uri.fsPath) return;
        clearTimeout(timer);
        timer = setTimeout(() => void render(), SETTLE_MS);
      };
      const watcher = vscode.workspace.createFileSystemWatcher(
        new vscode.RelativePattern(vscode.Uri.joinPath(uri, ".."), "*"),
      );
      const listeners = vscode.Disposable.from(
        watcher,
        watcher.onDidChange(renderSoon),
        watcher.onDidCreate(renderSoon),
        server.onChange((document) => {
          if (!document) renderSoon();
        }),
      );
      panel.onDidDispose(() => {
        latest = undefined;
        clearTimeout(timer);
        listeners.dispose();
      });
      return render();
    },
  });
}
