import { basename } from "node:path";
import * as vscode from "vscode";
import { fill, html, link, type Markup } from "./pages/html";
import { reportPage } from "./pages/report";
import { reportRequest, rooflineRequest } from "./protocol";
import type { Server } from "./server";
import { messageOf } from "./text";

export const VIEW_TYPE = "ptx.report";
/** A profiler writes its report in many pieces. */
const SETTLE_MS = 500;

export async function openReportPage(report: vscode.Uri, options?: vscode.TextDocumentShowOptions): Promise<void> {
  await vscode.commands.executeCommand("vscode.openWith", report, VIEW_TYPE, options);
}

/** A click on a report or a trace opens its page, which follows the file when it is recorded again. */
export function showReports(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  return vscode.window.registerCustomEditorProvider(VIEW_TYPE, {
    openCustomDocument: (uri: vscode.Uri) => ({ uri, dispose: () => undefined }),
    resolveCustomEditor: ({ uri }: vscode.CustomDocument, panel: vscode.WebviewPanel) => {
      const page = new ReportPage(server, uri, (body) => {
        fill(panel.webview, context, body);
      });
      panel.onDidDispose(() => {
        page.dispose();
      });
      return page.render();
    },
  });
}

class ReportPage implements vscode.Disposable {
  private readonly path: string;
  private readonly listeners: vscode.Disposable;
  private isShowingReport = false;
  private latest?: symbol;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly server: Server,
    uri: vscode.Uri,
    private readonly show: (body: Markup) => void,
  ) {
    this.path = uri.fsPath;
    const renderSoon = (changed?: vscode.Uri): void => {
      if (changed && changed.fsPath !== this.path) return;
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.render(), SETTLE_MS);
    };
    const folder = new vscode.RelativePattern(vscode.Uri.joinPath(uri, ".."), "*");
    const watcher = vscode.workspace.createFileSystemWatcher(folder);
    this.listeners = vscode.Disposable.from(
      watcher,
      watcher.onDidChange(renderSoon),
      watcher.onDidCreate(renderSoon),
      server.onChange((document) => {
        if (!document) renderSoon();
      }),
      server.onBaselineChange(() => void this.addRoofline()),
    );
  }

  async render(): Promise<void> {
    const turn = (this.latest = Symbol());
    this.isShowingReport = false;
    try {
      const report = await this.server.request(reportRequest, { path: this.path });
      if (this.latest !== turn) return;
      this.isShowingReport = !report.trace;
      this.show(reportPage(this.path, report));
      void this.addRoofline();
    } catch (error) {
      if (this.latest === turn) this.show(this.errorPage(error));
    }
  }

  dispose(): void {
    this.latest = undefined;
    clearTimeout(this.timer);
    this.listeners.dispose();
  }

  /** It takes longer than the rest of the page. */
  private async addRoofline(): Promise<void> {
    if (!this.isShowingReport) return;
    const { path } = this;
    const turn = (this.latest = Symbol());
    try {
      const roofline = await this.server.request(rooflineRequest, { path });
      if (this.latest === turn) this.show(reportPage(path, roofline.report, roofline));
    } catch (error) {
      this.server.log.appendLine(`No roofline for ${path}: ${messageOf(error)}`);
    }
  }

  private errorPage(error: unknown): Markup {
    return html`<main>
      <h1>${basename(this.path)}</h1>
      <aside>${messageOf(error)} ${this.server.failure && link("Restart the server", "ptx.restartServer")}</aside>
      <p>${link("Open it with another editor", "workbench.action.reopenWithEditor")}</p>
    </main>`;
  }
}
