import * as vscode from "vscode";
import type { Focus } from "./focus";
import { advicePage } from "./pages/advice";
import { button, type Content, fill, html, link, type Markup, notes, prose } from "./pages/html";
import { traceInBrief } from "./pages/trace";
import { adviceRequest, type Status } from "./protocol";
import { isPtx, type Server } from "./server";
import { messageOf } from "./text";
import { NewestTrace } from "./traces";

const WELCOME = html`<p>Open a report, a PTX file or a kernel's source to see what to fix first.</p>
  <p>${link("Open an Nsight Compute report", "ptx.openReport")}</p>
  <p>${link("Open a trace", "ptx.openTrace")}</p>
  <p>${link("Open the tour", "ptx.openTour")}</p>`;

/** What to fix in the active file. It is a page and not a tree, since a tree cuts each sentence at the bar's edge. */
export function showAdviceView(server: Server, focus: Focus, context: vscode.ExtensionContext): vscode.Disposable {
  return vscode.window.registerWebviewViewProvider("ptx.advice", {
    resolveWebviewView: (view) => {
      let latest: symbol | undefined;
      const newest = new NewestTrace(server);
      const render = async (): Promise<void> => {
        if (!view.visible) return;
        const turn = (latest = Symbol());
        const page = await pageFor(server, focus).catch((error: unknown) => html`<p>${messageOf(error)}</p>`);
        if (latest === turn) fill(view.webview, context, html`${newest.trace && traceInBrief(newest.trace)}${page}`);
      };
      const listeners = vscode.Disposable.from(
        newest,
        newest.onChange(() => void render()),
        focus.onChange(() => void render()),
        view.onDidChangeVisibility(() => void render()),
      );
      view.onDidDispose(() => {
        latest = undefined;
        listeners.dispose();
      });
      return render();
    },
  });
}

async function pageFor(server: Server, { editor, status }: Focus): Promise<Markup> {
  if (!editor) return WELCOME;
  if (!status || status.state === "loading") return html`<p>${server.failure ?? "Looking for profiles…"}</p>`;
  const uri = editor.document.uri.toString();
  const { kernels, advice, remarks } = await server.request(adviceRequest, { uri });
  return html`${status.state === "refused" && html`<aside>${prose(status.summary)}</aside>`}
  ${advicePage(uri, isPtx(editor.document), kernels, advice)} ${notes(remarks)}
  ${buildButton(status, kernels.length > 0)}`;
}

function buildButton({ build }: Status, hasKernels: boolean): Content {
  if (build?.state === "failed")
    return html`<p>${button("Show the build's error", "workbench.actions.view.problems")}</p>`;
  if (build?.state !== "off" || hasKernels) return undefined;
  if (vscode.workspace.isTrusted) return html`<p>${button("Compile on save", "ptx.turnBuildOn")}</p>`;
  return html`<p>${button("Trust this folder to compile", "workbench.trust.manage")}</p>`;
}
