// Hints as decorations. VS Code draws an inlay hint in one grey, right after the code, and cuts it at 43 characters.
import * as vscode from "vscode";
import { type Hint, hintsRequest, type Part } from "./protocol";
import type { Server } from "./server";
import { hintStyle } from "./settings";
import { commandLink, messageOf } from "./text";

/** Hints are fetched for pages of this many lines, so that the column stays where it is while one scrolls. */
const PAGE = 1000;
/** Each hint costs the editor a style rule, so only those this near to the screen are drawn. */
const MARGIN = 100;
/** A line that is this much wider than the median does not push the column out. Its hint follows it. */
const MOST_SLACK = 24;
/** Nor does one that is wider than this: with the side bar open, a window of 1280 pixels shows some 90 characters. */
const WIDEST_COLUMN = 52;
/** After a line that is wider than this, there is room for little more than a finding, so that comes first. */
const CROWDED = 60;
const GAP = 3;
const SHARE_WIDTH = "99%".length;
/** Parts of one kind share a decoration, so a hint needs no more than there are kinds. */
const SLOTS = 6;
const SPACE = "\u00a0";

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
  const fetched = new WeakMap<vscode.TextEditor, Fetched>();
  const latest = new WeakMap<vscode.TextEditor, symbol>();

  const draw = (editor: vscode.TextEditor, hints: Hint[]): void => {
    const rows = layOut(editor, hints);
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
function layOut(editor: vscode.TextEditor, hints: Hint[]): vscode.DecorationOptions[][] {
  const { document } = editor;
  const lines = hints
    .filter(({ line }) => line <= document.lineCount)
    .map((hint) => {
      const { text, range } = document.lineAt(hint.line - 1);
      return { ...hint, end: range.end, width: widthOf(text, Number(editor.options.tabSize)) };
    });
  const widths = lines.map(({ width }) => width).sort((a, b) => a - b);
  const median = widths[widths.length >> 1] ?? 0;
  const column = widths.findLast((width) => width <= Math.min(median + MOST_SLACK, WIDEST_COLUMN)) ?? 0;
  const near = nearScreen(editor);
  const hasShares = hints.some(({ parts }) => parts[0]?.kind === "share");

  const row = ({ parts, end, width }: (typeof lines)[number]): vscode.DecorationOptions[] =>
    runsOf(width > CROWDED ? findingsFirst(parts) : parts).map((run, index) => {
      const forShare = width <= CROWDED && hasShares && run.kind !== "share" ? SHARE_WIDTH + 1 : 0;
      const indent = index === 0 ? Math.max(column - width, 0) + GAP + forShare : 1;
      const after = { ...LOOKS[run.kind], contentText: textOf(run), margin: `0 0 0 ${indent}ch` };
      const hoverMessage = run.link === undefined ? undefined : linkTo(document, run.link);
      return { range: new vscode.Range(end, end), renderOptions: { after }, hoverMessage };
    });
  return lines.filter(({ line }) => near.first <= line && line <= near.last).map(row);
}

function findingsFirst(parts: Part[]): Part[] {
  return [...parts.filter(isBadge), ...parts.filter((part) => !isBadge(part))];
}

function isBadge({ kind }: Part): boolean {
  return kind === "finding" || kind === "prediction";
}

/** Joins the neighbours of one kind, and whatever is left when the slots run out. */
function runsOf(parts: Part[]): Part[] {
  const runs: Part[] = [];
  for (const part of parts) {
    const last = runs.at(-1);
    if (last && (last.kind === part.kind || runs.length === SLOTS)) {
      last.text += ` · ${part.text}`;
      last.link ??= part.link;
    } else runs.push({ ...part });
  }
  return runs;
}

function textOf(part: Part): string {
  const { kind, text } = part;
  const padded = isBadge(part) ? ` ${text} ` : kind === "share" ? text.padStart(SHARE_WIDTH) : text;
  return padded.replaceAll(" ", SPACE);
}

function linkTo({ uri }: vscode.TextDocument, line: number): vscode.MarkdownString {
  const link = commandLink("ptx.openPlace", { uri: uri.toString(), line });
  const markdown = new vscode.MarkdownString(`[Go to line ${line}](${link})`);
  markdown.isTrusted = { enabledCommands: ["ptx.openPlace"] };
  return markdown;
}

function widthOf(text: string, tabSize: number): number {
  const [first = "", ...afterTabs] = text.split("\t");
  return afterTabs.reduce((width, piece) => width + tabSize - (width % tabSize) + piece.length, first.length);
}
