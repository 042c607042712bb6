// Traces whose names other files have too. VS Code chooses an editor by the name alone, so such a file opens as it
// would without this extension, and gets its page once the server has looked inside.
import * as vscode from "vscode";
import { isTraceRequest } from "./protocol";
import { openReportPage, VIEW_TYPE } from "./reportEditor";
import type { Server } from "./server";
import { messageOf } from "./text";

const SHARED_NAMES = /\.(sqlite|json\.gz|trace\.json)$/i;

export function showTracesAsPages(server: Server): vscode.Disposable {
  const { tabGroups } = vscode.window;
  const wantedAsText = new Set<string>();
  const activeCandidate = (): string | undefined => {
    const { activeTab } = tabGroups.activeTabGroup;
    const path = activeTab && !activeTab.isDirty ? textPath(activeTab) : undefined;
    return path && SHARED_NAMES.test(path) && !wantedAsText.has(path) ? path : undefined;
  };
  const replaceIfTrace = async (): Promise<void> => {
    const path = activeCandidate();
    if (!path || !(await server.request(isTraceRequest, { path })) || activeCandidate() !== path) return;
    const preview = tabGroups.activeTabGroup.activeTab?.isPreview;
    await openReportPage(vscode.Uri.file(path), { preview, preserveFocus: true });
    await tabGroups.close(textTabsOf(path), true);
  };
  // One at a time, since each changes the tabs again.
  let queue = Promise.resolve();
  const check = (): void => {
    queue = queue.then(replaceIfTrace).catch((error: unknown) => {
      server.log.appendLine(`Cannot tell whether the file is a trace: ${messageOf(error)}`);
    });
  };

  check();
  return tabGroups.onDidChangeTabs(({ closed }) => {
    for (const tab of closed) {
      // "Reopen Editor With…" opens the text, and then closes the page.
      const page = pagePath(tab);
      if (page && textTabsOf(page).length > 0) wantedAsText.add(page);
      wantedAsText.delete(textPath(tab) ?? "");
    }
    check();
  });
}

/** Also of a binary file. A tab of another extension's editor has none, and so is left alone. */
function textPath({ input }: vscode.Tab): string | undefined {
  return input instanceof vscode.TabInputText && input.uri.scheme === "file" ? input.uri.fsPath : undefined;
}

function pagePath({ input }: vscode.Tab): string | undefined {
  return input instanceof vscode.TabInputCustom && input.viewType === VIEW_TYPE ? input.uri.fsPath : undefined;
}

function textTabsOf(path: string): vscode.Tab[] {
  return vscode.window.tabGroups.activeTabGroup.tabs.filter((tab) => textPath(tab) === path);
}
