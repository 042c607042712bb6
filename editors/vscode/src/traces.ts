import * as vscode from "vscode";
import { type Trace, traceRequest } from "./protocol";
import type { Server } from "./server";
import { messageOf } from "./text";

const TRACES = "**/*.{json,gz,sqlite,nsys-rep,hatchet}";
/** A profiler writes its trace in many pieces. */
const SETTLE_MS = 1000;

/** The workspace's newest trace. Finding it takes a search of the workspace, so nothing waits for that. */
export class NewestTrace implements vscode.Disposable {
  trace?: Trace;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly listeners: vscode.Disposable;
  private timer?: NodeJS.Timeout;
  private latest?: symbol;

  constructor(private readonly server: Server) {
    const watcher = vscode.workspace.createFileSystemWatcher(TRACES);
    const searchSoon = (): void => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => void this.search(), SETTLE_MS);
    };
    this.listeners = vscode.Disposable.from(
      watcher,
      watcher.onDidCreate(searchSoon),
      watcher.onDidChange(searchSoon),
      watcher.onDidDelete(searchSoon),
      // A kernel's line may have moved.
      vscode.workspace.onDidSaveTextDocument(() => {
        if (this.trace) searchSoon();
      }),
    );
    void this.search();
  }

  dispose(): void {
    this.latest = undefined;
    clearTimeout(this.timer);
    this.listeners.dispose();
  }

  private async search(): Promise<void> {
    const turn = (this.latest = Symbol());
    try {
      const { trace } = await this.server.request(traceRequest, {});
      if (this.latest !== turn || (!trace && !this.trace)) return;
      this.trace = trace;
      this.changed.fire();
    } catch (error) {
      this.server.log.appendLine(`No search for traces: ${messageOf(error)}`);
    }
  }
}
