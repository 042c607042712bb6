import { execFile } from "node:child_process";
import { delimiter } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { LensCommands, PROMPTS } from "./lenses";
import { type ServerCommands, type Status, statusNotification } from "./protocol";
import { keepQuickFix } from "./quickFix";
import { hintStyle, onSettingChange, SECTION, serverSettings, setting } from "./settings";
import { isServedSource, needsServer, SourceFiles } from "./sourceFiles";
import { messageOf, notify, type Remedies, SHOW_LOG } from "./text";

const PTX = ["file", "untitled"].map((scheme) => ({ scheme, language: "ptx" }));
const BASELINE_COMMANDS: (keyof ServerCommands)[] = ["setBaseline", "setReportBaseline", "pairKernel", "clearProfiles"];

/** The server process, and the last thing that it said about each open document. It starts when first needed. */
export class Server {
  readonly log = vscode.window.createOutputChannel("PTX");
  /** Why the server is not running, with the remedy. */
  failure?: string;
  private client?: Promise<lsp.LanguageClient | undefined>;
  private readonly statuses = new Map<string, Status>();
  private readonly changed = new vscode.EventEmitter<string | undefined>();
  /** Fires with the URI whose figures may have changed, or with nothing for all. */
  readonly onChange = this.changed.event;
  private readonly hintsChanged = new vscode.EventEmitter<void>();
  /** Fires when work in the background has brought new hints. */
  readonly onHintsChange = this.hintsChanged.event;
  private readonly baselineChanged = new vscode.EventEmitter<void>();
  /** Fires when a baseline or one of its pairs has been set or cleared. */
  readonly onBaselineChange = this.baselineChanged.event;
  private readonly lensCommands = new LensCommands("lens");

  constructor(private readonly context: vscode.ExtensionContext) {
    const startIfNeeded = (): void => {
      const needed = (document: vscode.TextDocument): boolean => isPtx(document) || needsServer(document);
      if (!this.client && vscode.workspace.textDocuments.some(needed)) this.client = this.start();
    };
    context.subscriptions.push(
      this.log,
      this.lensCommands,
      vscode.workspace.onDidOpenTextDocument(startIfNeeded),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.statuses.delete(uri.toString())),
      vscode.workspace.onDidGrantWorkspaceTrust(() => void this.sendSettings()),
      vscode.workspace.onDidChangeConfiguration((event) => {
        if (event.affectsConfiguration(SECTION)) void this.sendSettings();
      }),
      onSettingChange("hints.source", () => {
        startIfNeeded();
        this.changed.fire(undefined);
      }),
      onSettingChange("hints.style", () => void this.refreshHints()),
      onSettingChange("server.path", () => void this.restart()),
    );
    // So that the command line works in VS Code's terminal with no other install.
    context.environmentVariableCollection.append("PATH", delimiter + context.asAbsolutePath("server"));
    startIfNeeded();
  }

  /** What the extension remembers of this workspace. */
  get memory(): vscode.Memento {
    return this.context.workspaceState;
  }

  status(document: vscode.TextDocument): Status | undefined {
    return isPtx(document) || isServedSource(document) ? this.statuses.get(document.uri.toString()) : undefined;
  }

  async request<Params, Result>(type: lsp.RequestType<Params, Result, void>, params: Params): Promise<Result> {
    const client = await (this.client ??= this.start());
    if (!client || this.failure) throw new Error(this.failure);
    return client.sendRequest(type, params);
  }

  async execute<Name extends keyof ServerCommands>(name: Name, argument: ServerCommands[Name]): Promise<void> {
    await this.run({ command: `ptx-lsp.${name}`, arguments: [argument] });
  }

  /** For a command as the server has named it. */
  async run(command: lsp.ExecuteCommandParams): Promise<void> {
    await this.request(lsp.ExecuteCommandRequest.type, command);
    if (BASELINE_COMMANDS.some((name) => command.command === `ptx-lsp.${name}`)) this.baselineChanged.fire();
  }

  async restart(): Promise<void> {
    this.client = this.stop().then(() => this.start());
    await this.client;
  }

  async stop(): Promise<void> {
    const client = await this.client;
    // A server that does not answer the shutdown is killed by the client, which is all that is wanted here.
    if (client?.isRunning()) await client.dispose().catch(() => undefined);
  }

  /** The path of ptx-lsp. */
  program(): string {
    return setting<string>("server.path", "") || this.bundled();
  }

  private bundled(): string {
    return this.context.asAbsolutePath(`server/ptx-lsp${process.platform === "win32" ? ".exe" : ""}`);
  }

  private async start(): Promise<lsp.LanguageClient | undefined> {
    this.reset(undefined);
    const command = this.program();
    // Not the workspace: a relative command would be looked up there, and on Windows a bare name too.
    const options = { cwd: this.context.extensionPath };
    try {
      // A missing or foreign binary gives one plain error here, and several obscure ones in the language client.
      await promisify(execFile)(command, ["--version"], { ...options, timeout: 20_000 });
      const client = this.createClient({ command, args: ["--stdio"], options });
      await client.start();
      // This replaces the client's own handler, which knows nothing of the hints that are drawn in a column.
      client.onRequest(lsp.InlayHintRefreshRequest.type, () => void this.refreshHints());
      return client;
    } catch (error) {
      this.log.appendLine(messageOf(error));
      const message =
        command === this.bundled()
          ? "Cannot run the bundled PTX server. Install the .vsix for this platform, or set ptx-lsp.server.path."
          : `Cannot run ${command}. Correct ptx-lsp.server.path, or clear it to use the bundled server.`;
      this.fail(message, {
        "Open Settings": ["workbench.action.openSettings", `${SECTION}.server.path`],
      });
      return undefined;
    }
  }

  private createClient(executable: lsp.Executable): lsp.LanguageClient {
    const client = new lsp.LanguageClient(SECTION, "PTX", executable, {
      documentSelector: PTX,
      outputChannel: this.log,
      revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
      initializationOptions: () => serverSettings(this.memory),
      middleware: {
        provideInlayHints: (document, range, token, next) =>
          hintStyle() === "inlay" ? next(document, range, token) : [],
        provideCodeActions: keepQuickFix,
        provideCodeLenses: async (document, token, next) =>
          (await next(document, token))?.map((lens) => this.lensCommands.bind(document, lens)),
        // Lenses and code actions. The default handler would say only that a request failed.
        executeCommand: (command, args) =>
          this.run({ command, arguments: args }).catch((error: unknown) => {
            notify("Error", messageOf(error));
          }),
      },
      errorHandler: {
        error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
        // No silent restart: it would drop loaded profiles and the baseline, and change the numbers unannounced.
        closed: () => {
          this.fail("The PTX server stopped. Restart it, then load again any profile or baseline that you chose.", {
            Restart: ["ptx.restartServer"],
          });
          return { action: lsp.CloseAction.DoNotRestart, handled: true };
        },
      },
    });
    client.registerFeature(new SourceFiles(client));
    client.registerFeature(PROMPTS);
    client.onNotification(statusNotification, (status) => {
      const uri = vscode.Uri.parse(status.uri).toString();
      this.statuses.set(uri, status);
      this.changed.fire(uri);
    });
    client.onNotification(lsp.ShowMessageNotification.type, ({ type, message }) => {
      notify(
        type === lsp.MessageType.Error ? "Error" : type === lsp.MessageType.Warning ? "Warning" : "Information",
        message,
      );
    });
    return client;
  }

  private async refreshHints(): Promise<void> {
    const feature = (await this.client)?.getFeature(lsp.InlayHintRequest.method);
    for (const { document } of vscode.window.visibleTextEditors) {
      feature?.getProvider(document)?.onDidChangeInlayHints.fire();
    }
    this.hintsChanged.fire();
  }

  async sendSettings(): Promise<void> {
    const client = await this.client;
    if (!client?.isRunning()) return;
    const settings = { [SECTION]: serverSettings(this.memory) };
    await client.sendNotification(lsp.DidChangeConfigurationNotification.type, { settings });
  }

  private fail(message: string, remedies: Remedies): void {
    this.reset(message);
    notify("Error", message, { ...remedies, ...SHOW_LOG });
  }

  private reset(failure: string | undefined): void {
    this.failure = failure;
    this.statuses.clear();
    this.changed.fire(undefined);
  }
}

export function isPtx(document: vscode.TextDocument): boolean {
  return vscode.languages.match(PTX, document) > 0;
}
