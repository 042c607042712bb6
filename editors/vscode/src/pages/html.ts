// The pages have no script. Their links run commands, and every value that goes into them is escaped.
import { readFileSync } from "node:fs";
import type * as vscode from "vscode";
import { commandLink } from "../text";

const COMMANDS = [
  "ptx.clearReportBaseline",
  "ptx.fix",
  "ptx.openPlace",
  "ptx.openCounterpartOf",
  "ptx.openLaunch",
  "ptx.openWithAllLaunches",
  "ptx.openReport",
  "ptx.openTour",
  "ptx.openTrace",
  "ptx.openTracePage",
  "ptx.record",
  "ptx.setReportBaseline",
  "ptx.turnBuildOn",
  "workbench.actions.view.problems",
  "workbench.trust.manage",
  "workbench.action.reopenWithEditor",
  "ptx-lsp.gotoHottest",
  "ptx-lsp.showMachineCode",
  "ptx.restartServer",
] as const;

let style: Markup | undefined;

export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | false | undefined | Content[];

export function html(pieces: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(String.raw({ raw: pieces }, ...values.map(render)));
}

export function link(content: Content, command: (typeof COMMANDS)[number], argument?: object): Markup {
  return html`<a href="${commandLink(command, argument)}">${content}</a>`;
}

export function button(...target: Parameters<typeof link>): Markup {
  return html`<span class="button">${link(...target)}</span>`;
}

export function notes(texts: string[]): Content {
  return texts.map((text) => html`<p class="faint">${prose(text)}</p>`);
}

/** Sets the words between backticks as code. */
export function prose(text: string): Content {
  return text.split("`").map((piece, index) => (index % 2 === 1 ? html`<code>${piece}</code>` : piece));
}

/**
 * The style is inside the page. A page that is still loading a linked one when the next is set keeps VS Code from ever
 * showing that next page.
 */
export function fill(webview: vscode.Webview, context: vscode.ExtensionContext, body: Markup): void {
  style ??= new Markup(readFileSync(context.asAbsolutePath("media/page.css"), "utf8"));
  webview.options = { enableCommandUris: COMMANDS, localResourceRoots: [] };
  webview.html = html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <style>
          ${style}
        </style>
      </head>
      <body>
        ${body}
      </body>
    </html>`.text;
}

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(render).join("");
  if (content === false || content === undefined) return "";
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
