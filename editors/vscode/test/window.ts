import { expect, type FrameLocator, type Locator, type Page } from "@playwright/test";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";

export interface Piece {
  text: string;
  color: string;
  backgroundColor: string;
  fontStyle: string;
  left: number;
}

/** A VS Code window, used through its keyboard and screen. */
export class Window {
  readonly editor: Locator;
  readonly status: Locator;
  readonly heat: Locator;
  readonly picks: Locator;
  readonly input: Locator;
  /** The side bar's page, and that of a report. */
  readonly advice: FrameLocator;
  readonly report: FrameLocator;

  constructor(
    readonly page: Page,
    readonly folder: string,
  ) {
    this.editor = page.locator(".editor-group-container.active .editor-instance .monaco-editor").first();
    this.status = page.locator('[id="ptx-lsp.ptx-lsp.profile"]');
    this.heat = this.editor.locator('.view-overlays [class*="TextEditorDecorationType"]');
    this.picks = page.locator(".quick-input-list .monaco-list-row");
    this.input = page.locator(".quick-input-box input");
    const webview = (filter: string): FrameLocator =>
      page.frameLocator(`iframe.webview${filter} >> visible=true`).frameLocator("#active-frame");
    this.advice = webview('[src*="purpose=webviewView"]');
    this.report = webview(':not([src*="purpose=webviewView"])');
  }

  /** Opens a file of the workspace, at a line if one is given. */
  async open(file: string, line?: number | `${number}:${number}`): Promise<void> {
    await this.quickOpen(join(this.folder, file) + (line ? `:${line}` : ""));
    // Until the search has ended, the list has the recent files, and a namesake may be among them.
    const folder = file.includes("/") ? dirname(file) : "";
    await this.picks
      .filter({ hasText: basename(file) })
      .filter({ hasText: folder })
      .first()
      .click();
    await expect(this.editor).toHaveAttribute("data-uri", new RegExp(`${file}$`));
  }

  async run(command: string): Promise<void> {
    await this.quickOpen(`>${command}`);
    await this.pick(command);
  }

  async pick(text: string | RegExp): Promise<void> {
    await this.picks.filter({ hasText: text }).first().click();
  }

  /** Answers the file dialog, which in a browser is an input box that starts with a folder in it. */
  async chooseFile(path: string): Promise<void> {
    await expect(this.input).toHaveValue(/^\/.*\/$/);
    await this.expectListed("..");
    // By way of the folder above, or a namesake in the folder that is still listed would be taken.
    await this.input.fill(`${dirname(dirname(path))}/`);
    await expect(this.picks.filter({ hasText: basename(path) })).toHaveCount(0);
    await this.expectListed(basename(dirname(path)));
    await this.input.fill(path);
    await this.expectListed(basename(path));
    await this.input.press("Enter");
    await expect(this.page.locator(".quick-input-action", { hasText: "OK" })).toBeHidden();
  }

  /** The visible line that holds this text. */
  line(text: string): Locator {
    return this.editor.locator(".view-line", { hasText: text }).first();
  }

  /** The pieces of the hint on that line. They are styles, not text of the page. */
  hint(text: string): Promise<Piece[]> {
    return this.line(text).evaluate((line) =>
      [...line.querySelectorAll("span")].flatMap((span) => {
        const { content, color, backgroundColor, fontStyle, marginLeft } = getComputedStyle(span, "::after");
        const left = span.getBoundingClientRect().left + parseFloat(marginLeft);
        const piece = {
          text: content.slice(1, -1).replaceAll("\u00a0", " ").trim(),
          color,
          backgroundColor,
          fontStyle,
        };
        return content.startsWith('"') ? [{ ...piece, left }] : [];
      }),
    );
  }

  /** Its pieces are joined by ` | `. */
  async expectHint(text: string, expected: RegExp): Promise<void> {
    await expect.poll(async () => (await this.hint(text)).map((piece) => piece.text).join(" | ")).toMatch(expected);
  }

  /** How far the editor's text area reaches past this piece of a line. */
  async roomAfter(piece: Locator): Promise<number> {
    const [box, minimap] = [await piece.boundingBox(), await this.editor.locator(".minimap").boundingBox()];
    return box && minimap ? minimap.x - box.x - box.width : -1;
  }

  /** The findings on the screen that end under the minimap, and that no lens repeats. */
  cutOffFindings(): Promise<string[]> {
    return this.editor.evaluate((editor) => {
      const edge = editor.querySelector(".minimap")?.getBoundingClientRect().left ?? 0;
      const plain = (text: string): string => text.replace(/\s+/g, " ").trim();
      const lenses = [...editor.querySelectorAll(".codelens-decoration")].map((lens) => plain(lens.textContent));
      return [...editor.querySelectorAll(".view-line span span")].flatMap((span) => {
        const { content, backgroundColor, borderTopStyle } = getComputedStyle(span, "::after");
        const isBadge = borderTopStyle === "dashed" || backgroundColor !== "rgba(0, 0, 0, 0)";
        const text = plain(content.slice(1, -1));
        return isBadge && span.getBoundingClientRect().right > edge && !lenses.includes(`↓ ${text}`) ? [text] : [];
      });
    });
  }

  async showSideBar(): Promise<void> {
    await this.page.getByRole("tab", { name: "PTX", exact: true }).click();
  }

  /** With SCREENSHOTS set to a folder, saves the window there in both themes, for a person to look at. */
  async keepPicture(name: string): Promise<void> {
    const folder = process.env.SCREENSHOTS;
    if (!folder) return;
    for (const colorScheme of ["dark", "light"] as const) {
      await this.page.emulateMedia({ colorScheme });
      await expect(this.page.locator(".monaco-workbench")).toContainClass(colorScheme === "dark" ? "vs-dark" : "vs");
      await this.page.screenshot({ path: join(folder, `${name}-${colorScheme}.png`), animations: "disabled" });
    }
  }

  lens(text: string | RegExp): Locator {
    return this.editor.locator(".codelens-decoration a:visible", { hasText: text });
  }

  /** The visible lines of an editor group, counted from 0, that are marked as matching the cursor. */
  markedLines(group: number): Promise<string[]> {
    return this.page
      .locator(".editor-group-container")
      .nth(group)
      .evaluate((container) => {
        const probe = container.appendChild(document.createElement("div"));
        probe.style.color = "var(--vscode-ptx-matchMark)";
        const { color } = getComputedStyle(probe);
        probe.remove();
        const marks = [...container.querySelectorAll('.view-overlays [class*="TextEditorDecorationType"]')];
        const tops = marks
          .filter((mark) => getComputedStyle(mark).borderLeftColor === color)
          .map((mark) => mark.getBoundingClientRect().top);
        return [...container.querySelectorAll(".view-line")]
          .filter((line) => tops.includes(line.getBoundingClientRect().top))
          .sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top)
          .map((line) => line.textContent.replace(/\s+/g, " ").trim());
      });
  }

  /** Undoes a choice from the status item. */
  async clear(choice: string): Promise<void> {
    await expect(this.status).toContainText(choice);
    await this.status.click();
    await this.pick(`Clear: ${choice}`);
    await expect(this.status).not.toContainText(choice);
  }

  /** Answers the open page on workspace trust, and closes it. */
  async trust(): Promise<void> {
    const dialog = this.page.getByRole("dialog");
    await dialog.getByRole("button", { name: "Trust", exact: true }).click();
    await expect(dialog).toContainText("You trust this folder");
    await dialog.getByRole("button", { name: "Close Modal Editor" }).click();
  }

  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.run("Developer: Reload Window")]);
  }

  notification(text: string): Locator {
    return this.page.locator(".notification-list-item", { hasText: text });
  }

  async expectCursor(line: number): Promise<void> {
    await expect(this.page.locator('[id="status.editor.selection"]')).toContainText(`Ln ${line},`);
  }

  /** Replaces text in a file of the workspace, as another program would. */
  rewrite(file: string, before: string, after: string): void {
    const path = join(this.folder, file);
    const text = readFileSync(path, "utf8");
    expect(text).toContain(before);
    writeFileSync(path, text.replace(before, after));
  }

  /** The file dialog ignores what is typed while it reads a folder. */
  private async expectListed(name: string): Promise<void> {
    await expect(this.picks.filter({ hasText: name }).first()).toBeVisible();
    await expect(this.page.locator(".quick-input-progress.active")).toHaveCount(0);
  }

  private async quickOpen(text: string): Promise<void> {
    // With no key, since a key goes to whichever editor or page has the focus at that moment.
    await this.page.locator(".command-center-quick-pick").click();
    await expect(this.input).toBeVisible();
    await this.input.evaluate((input: HTMLInputElement, value) => {
      input.value = value;
      input.dispatchEvent(new Event("input"));
    }, text);
  }
}

/** Replaces the workspace's settings. */
export function configure(folder: string, settings: object): void {
  mkdirSync(join(folder, ".vscode"), { recursive: true });
  writeFileSync(join(folder, ".vscode/settings.json"), JSON.stringify(settings));
}

/** code-server takes its PATH from a login shell, so the tools are named. */
export function cudaTools(): Record<string, string | undefined> {
  const [nvcc, ptxas] = execFileSync("which", ["nvcc", "ptxas"], { encoding: "utf8" }).split("\n");
  return { "ptx-lsp.build.nvcc": nvcc, "ptx-lsp.ptxas.path": ptxas };
}

/** Copies one of the projects that both editors' tests share. */
export function addFixture(folder: string, name: string): void {
  cpSync(join("../fixtures", name), join(folder, name), { recursive: true });
}

export function sample(name: string): string {
  return join(process.env.NCU_SAMPLES ?? "", `${name}.ncu-rep`);
}

/** With its line tables renamed, a report has machine code and neither PTX nor source lines. */
export function copyWithoutLines(report: string, copy: string): void {
  writeFileSync(copy, readFileSync(report, "latin1").replaceAll("debug_line", "debug_lin_"), "latin1");
}

/** One report with the launches of two: the second's blocks follow the first's, without its magic number and header. */
export function joinReports(first: string, second: string, joined: string): void {
  const bytes = readFileSync(second);
  writeFileSync(joined, Buffer.concat([readFileSync(first), bytes.subarray(8 + bytes.readUInt32LE(4))]));
}
