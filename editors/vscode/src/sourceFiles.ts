import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";
import { isOn, onSettingChange } from "./settings";

const PLAIN_C = { scheme: "file", pattern: "**/*.{h,hh,hpp,inl,c,cc,cpp,cxx}" };
const SELECTOR = [{ scheme: "file", pattern: "**/*.{cu,cuh,py}" }, PLAIN_C];
const DEVICE_CODE = /__global__|__device__|<<<[^;<][^;]*>>>\s*\(/;
const REGISTRATION = "ptx-lsp source files";

export function isServedSource(document: vscode.TextDocument): boolean {
  return isOn("hints.source") && vscode.languages.match(SELECTOR, document) > 0;
}

/** C++ with no device code is no reason to start the server. */
export function needsServer(document: vscode.TextDocument): boolean {
  if (!isServedSource(document)) return false;
  return vscode.languages.match(PLAIN_C, document) === 0 || DEVICE_CODE.test(document.getText());
}

/**
 * Gives CUDA and Python files hints, hover, lenses and the jumps, and nothing else. In the client's own selector they would
 * also get rename, folding and colours, in competition with their language's server.
 */
export class SourceFiles implements lsp.StaticFeature {
  private registered: lsp.DynamicFeature<unknown>[] = [];
  private listener?: vscode.Disposable;

  constructor(private readonly client: lsp.LanguageClient) {}

  initialize(): void {
    this.update();
    this.listener = onSettingChange("hints.source", () => {
      this.update();
    });
  }

  clear(): void {
    this.listener?.dispose();
  }

  fillClientCapabilities(): void {
    // It uses only what the client already declares.
  }

  getState(): lsp.FeatureState {
    return { kind: "static" };
  }

  private update(): void {
    for (const feature of this.registered.splice(0)) feature.unregister(REGISTRATION);
    if (!isOn("hints.source")) return;
    const { client } = this;
    this.register(client.getFeature(lsp.DidOpenTextDocumentNotification.method));
    this.register(client.getFeature(lsp.DidChangeTextDocumentNotification.method), {
      syncKind: lsp.TextDocumentSyncKind.Incremental,
    });
    this.register(client.getFeature(lsp.DidSaveTextDocumentNotification.method));
    this.register(client.getFeature(lsp.DidCloseTextDocumentNotification.method));
    this.register(client.getFeature(lsp.InlayHintRequest.method), { resolveProvider: true });
    this.register(client.getFeature(lsp.HoverRequest.method));
    this.register(client.getFeature(lsp.CodeActionRequest.method));
    this.register(client.getFeature(lsp.CodeLensRequest.method));
  }

  private register(feature: lsp.DynamicFeature<unknown>, options: object = {}): void {
    feature.register({ id: REGISTRATION, registerOptions: { documentSelector: SELECTOR, ...options } });
    this.registered.push(feature);
  }
}
