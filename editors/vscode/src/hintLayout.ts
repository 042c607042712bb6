// Where each part of a hint stands. Widths are in characters.
import type * as vscode from "vscode";
import type { Hint, Part } from "./protocol";

/** VS Code does not tell an editor's width. This is what a window of 1280 pixels shows with the side bar open. */
const ROOM = 88;
/** A line that is this much wider than the median does not push the column out. Its hint follows it. */
const MOST_SLACK = 24;
/** Nor does one that is wider than this, which leaves a share and most findings room. */
const WIDEST_COLUMN = 52;
const GAP = 3;
const SHARE_WIDTH = "99%".length;
const SPACE = "\u00a0";
/** Parts of one kind share a decoration, so a hint needs no more than there are kinds. */
export const SLOTS = 6;

export interface Row {
  line: number;
  runs: Part[];
  /** From the end of the code. */
  indent: number;
  /** Its findings, if they end beyond the room wherever they stand. */
  cutOff?: string;
}

export function layOut({ document, options }: vscode.TextEditor, hints: Hint[]): Row[] {
  const lines = hints
    .filter(({ line }) => line <= document.lineCount)
    .map((hint) => ({ ...hint, width: widthOf(document.lineAt(hint.line - 1).text, Number(options.tabSize)) }));
  const widths = lines.map(({ width }) => width).sort((a, b) => a - b);
  const median = widths[widths.length >> 1] ?? 0;
  const column = widths.findLast((width) => width <= Math.min(median + MOST_SLACK, WIDEST_COLUMN)) ?? 0;
  const hasShares = hints.some(({ parts }) => parts[0]?.kind === "share");

  return lines.map(({ line, parts, width }) => {
    const fits = ({ runs, indent }: Row): boolean => !runs.some(isBadge) || width + indent + reach(runs) <= ROOM;
    const forShare = hasShares && parts[0]?.kind !== "share" ? SHARE_WIDTH + 1 : 0;
    const inColumn = { line, runs: runsOf(parts), indent: Math.max(column - width, 0) + GAP + forShare };
    if (fits(inColumn)) return inColumn;

    const findings = parts.filter(isBadge);
    const findingsFirst = { line, runs: runsOf([...findings, ...parts.filter((it) => !isBadge(it))]), indent: GAP };
    if (fits(findingsFirst)) return findingsFirst;
    return { ...findingsFirst, cutOff: findings.map(({ text }) => text).join(" · ") };
  });
}

export function textOf(part: Part): string {
  const { kind, text } = part;
  const padded = isBadge(part) ? ` ${text} ` : kind === "share" ? text.padStart(SHARE_WIDTH) : text;
  return padded.replaceAll(" ", SPACE);
}

function isBadge({ kind }: Part): boolean {
  return kind === "finding" || kind === "prediction";
}

/** From the start of a hint to the end of its last badge. */
function reach(runs: Part[]): number {
  const upToBadge = runs.slice(0, runs.findLastIndex(isBadge) + 1);
  return upToBadge.map(textOf).join(SPACE).length;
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

function widthOf(text: string, tabSize: number): number {
  const [first = "", ...afterTabs] = text.split("\t");
  return afterTabs.reduce((width, piece) => width + tabSize - (width % tabSize) + piece.length, first.length);
}
