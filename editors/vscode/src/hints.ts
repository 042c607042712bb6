// Hints as decorations. VS Code draws an inlay hint in one grey, right after the code, and cuts it at 43 characters.
import * as vscode from "vscode";
import { FindingLenses } from "./findingLenses";
import { layOut, type Row, SLOTS, textOf } from "./hintLayout";
import { type Hint, hintsRequest, type Part } from "./protocol";
import type { Server } from "./server";
import { hintStyle } from "./settings";
import { commandLink, messageOf } from "./text";

/** Hints are fetched for pages of this many lines, so that the column stays where it is while one scrolls. */
const PAGE = 1000;
/** Each hint costs the editor a style rule, so only those this near to the screen are drawn. */
const MARGIN = 100;

const color = (name: string): vscode.ThemeColor => new vscode.ThemeColor(`ptx.${name}`);
const LOOKS: Record<Part["kind"], vscode.ThemableDecorationAttachmentRenderOptions> = {
  share: { color: color("shareForeground"), fontWeight: "bold" },
  finding: { color: color("findingForeground"), backgroundColor: color("findingBackground"), fontWeight: "bold" },
  prediction: {
    color: color("predictionForeground"),
    fontStyle: "italic",
    border: "1px dashed",
    borderColor: color("predictionForeground"),
  },
  gone: { color: color("goneForeground"), fontWeight: "bold" },
  stale: { color: color("figureForeground"), fontStyle: "italic" },
  figure: { color: color("figureForeground") },
};

interface Fetched {
  version: number;
  first: number;
  last: number;
  hints: Hint[];
}

export function showHints(server: Server): vscode.Disposable {
  // Decorations at one place are drawn in the order of their keys, as text.
  const slots = Array.from({ length: SLOTS }, () => vscode.window.createTextEditorDecorationType({}));
  slots.sort((a, b) => (`${a.key}-` < `${b.key}-` ? -1 : 1));
  const lenses = new FindingLenses();
  const fetched = new WeakMap<vscode.TextEditor, Fetched>();
  const latest = new WeakMap<vscode.TextEditor, symbol>();

  const draw = (editor: vscode.TextEditor, hints: Hint[]): void => {
    const laidOut = layOut(editor, hints);
    lenses.show(editor.document, laidOut);
    const rows = decorations(editor, laidOut);
    slots.forEach((slot, index) => {
      editor.setDecorations(
        slot,
        rows.flatMap((row) => row[index] ?? []),
      );
    });
  };
  const refresh = async (editor: vscode.TextEditor): Promise<void> => {
    const [turn, { version }, near] = [Symbol(), editor.document, nearScreen(editor)];
    const [first, last] = [Math.floor((near.first - 1) / PAGE) * PAGE + 1, Math.ceil(near.last / PAGE) * PAGE];
    latest.set(editor, turn);
    const hints = await fetchHints(server, editor.document, first, last);
    // After an edit the line numbers are stale, and the server's next status brings another turn.
    if (latest.get(editor) !== turn || (hints.length > 0 && editor.document.version !== version)) return;
    fetched.set(editor, { version, first, last, hints });
    draw(editor, hints);
  };
  const refreshAll = (uri?: string): void => {
    for (const editor of vscode.window.visibleTextEditors) {
      if (!uri || editor.document.uri.toString() === uri) void refresh(editor);
    }
  };
  const redraw = ({ textEditor: editor }: { textEditor: vscode.TextEditor }): void => {
    const [known, near] = [fetched.get(editor), nearScreen(editor)];
    const covers = known?.version === editor.document.version && known.first <= near.first && near.last <= known.last;
    if (covers) draw(editor, known.hints);
    else if (server.status(editor.document)) void refresh(editor);
  };

  return vscode.Disposable.from(
    ...slots,
    lenses,
    server.onChange(refreshAll),
    server.onHintsChange(() => {
      refreshAll();
    }),
    vscode.window.onDidChangeVisibleTextEditors(() => {
      refreshAll();
    }),
    vscode.window.onDidChangeTextEditorVisibleRanges(redraw),
    vscode.window.onDidChangeTextEditorOptions(redraw),
    vscode.workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration("editor.inlayHints.enabled")) refreshAll();
    }),
  );
}

async function fetchHints(server: Server, document: vscode.TextDocument, first: number, last: number): Promise<Hint[]> {
  const isOff = vscode.workspace.getConfiguration("editor", document).get("inlayHints.enabled") === "off";
  if (isOff || hintStyle() !== "column" || !server.status(document)) return [];
  try {
    return (await server.request(hintsRequest, { uri: document.uri.toString(), first, last })).hints;
  } catch (error) {
    server.log.appendLine(`No hints for ${document.fileName}: ${messageOf(error)}`);
    return [];
  }
}

function nearScreen({ visibleRanges }: vscode.TextEditor): { first: number; last: number } {
  const [top, bottom] = [visibleRanges[0]?.start.line ?? 0, visibleRanges.at(-1)?.end.line ?? 0];
  return { first: Math.max(top + 1 - MARGIN, 1), last: bottom + 1 + MARGIN };
}

/** For each hint near the screen, its decorations from left to right. */
function decorations(editor: vscode.TextEditor, rows: Row[]): vscode.DecorationOptions[][] {
  const { document } = editor;
  const near = nearScreen(editor);
  const ofRow = ({ line, runs, indent }: Row): vscode.DecorationOptions[] => {
    const { end } = document.lineAt(line - 1).range;
    return runs.map((run, index) => {
      const after = { ...LOOKS[run.kind], contentText: textOf(run), margin: `0 0 0 ${index === 0 ? indent : 1}ch` };
      const hoverMessage = run.link === undefined ? undefined : linkTo(document, run.link);
      return { range: new vscode.Range(end, end), renderOptions: { after }, hoverMessage };
    });
  };
  return rows.filter(({ line }) => near.first <= line && line <= near.last).map(ofRow);
}

function linkTo({ uri }: vscode.TextDocument, line: number): vscode.MarkdownString {
  const link = commandLink("ptx.openPlace", { uri: uri.toString(), line });
  const markdown = new vscode.MarkdownString(`[Go to line ${line}](${link})`);
  markdown.isTrusted = { enabledCommands: ["ptx.openPlace"] };
  return markdown;
}
