// How hints look, in a light and a dark theme.
import { expect } from "@playwright/test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "./codeServer";
import { contrast } from "./contrast";
import { configure, type Window } from "./window";

const PTX = "before/tour.sm_70.ptx";
const [HOTTEST, SECOND, QUIET] = ["+12];", "%f3, [%rd4];", "mad.lo.s32 %r4, %r1, %r2, %r3;"];

for (const theme of ["Light", "Dark"]) {
  test(`hints are quiet, aligned and readable in the ${theme} theme`, async ({ openWindow }) => {
    const window = await openWindow({ settings: { "workbench.colorTheme": `${theme} Modern` } });
    await expect(window.page.locator(".monaco-workbench")).toContainClass(theme === "Light" ? "vs" : "vs-dark");
    await window.open(PTX, 182);
    await window.expectHint(HOTTEST, /uncoalesced/);
    await window.expectHint(QUIET, /^$/);
    // A line that is being drawn anew has no hint for a moment.
    const look = async () => {
      const [[share, finding, figure], [below]] = [await window.hint(HOTTEST), await window.hint(SECOND)];
      return {
        isAligned: share && below && Math.abs(share.left - below.left) < 1.5,
        findingStandsOut: finding && figure && finding.backgroundColor !== figure.backgroundColor,
      };
    };
    await expect.poll(look).toEqual({ isAligned: true, findingStandsOut: true });

    // Between them these places have all four levels of heat.
    for (const [line, text] of [
      [182, HOTTEST],
      [68, "[%r21];"],
      [122, "rem.u32"],
    ] as const) {
      await window.open(PTX, line);
      await window.expectHint(text, /%/);
      await expect(window.heat).not.toHaveCount(0);
      expect(await faintTexts(window)).toEqual([]);
    }
  });
}

test("a prediction has its own look, inlay hints still work, and a huge outline is short", async ({ openWindow }) => {
  const window = await openWindow({
    settings: { "ptx-lsp.discovery": false, "ptx-lsp.hints.estimates": false },
    prepare: (folder) => {
      const labels = Array.from({ length: 5000 }, (_, number) => `$L__BB0_${number}: ret;\n`).join("");
      writeFileSync(join(folder, "huge.ptx"), `.version 8.0\n.entry ${"k".repeat(4500)}() {\n${labels}}\n`);
    },
  });
  await window.open(PTX, 182);
  await window.expectHint(HOTTEST, /^~uncoalesced/);
  await expect.poll(async () => (await window.hint(HOTTEST))[0]?.fontStyle).toBe("italic");

  configure(window.folder, { "ptx-lsp.hints.style": "inlay" });
  await expect(window.line(HOTTEST)).toContainText("~uncoalesced");
  await window.expectHint(HOTTEST, /^$/);

  await window.open("huge.ptx");
  await window.run("Go to Symbol in Editor...");
  await expect(window.page.locator(".quick-input-list")).toContainText("symbols (51)");
});

test("a quick fix puts a fork's opcode into the settings", async ({ openWindow }) => {
  const window = await openWindow({
    prepare: (folder) => {
      writeFileSync(join(folder, "fork.ptx"), ".version 8.0\n.target sm_80\n.entry k() {\nwarpsort.all;\n}\n");
    },
  });
  await window.open("fork.ptx", 4);
  const warning = window.editor.locator(".squiggly-warning");
  await expect(warning).toBeVisible();
  await window.run("Quick Fix...");
  await expect(window.page.locator(".action-widget").first()).toContainText("Add warpsort to the opcodes setting");
  await window.page.keyboard.press("Enter");
  await expect(warning).toHaveCount(0);
  expect(readFileSync(join(window.folder, ".vscode", "settings.json"), "utf8")).toContain("warpsort");
});

/** The code and the hints on lines with heat that have a contrast below 4.5:1. */
async function faintTexts({ editor }: Window): Promise<string[]> {
  const texts = await editor.evaluate((root) => {
    const page = getComputedStyle(root.querySelector(".monaco-editor-background") ?? root).backgroundColor;
    const lines = [...root.querySelectorAll(".view-line")];
    return [...root.querySelectorAll('.view-overlays [class*="TextEditorDecorationType"]')].flatMap((tint) => {
      const line = lines.find((it) => it.getBoundingClientRect().top === tint.getBoundingClientRect().top);
      return [...(line?.querySelectorAll("span span") ?? [])].flatMap((span) => {
        const { color, backgroundColor, content } = getComputedStyle(span, span.textContent ? null : "::after");
        const behind = [page, getComputedStyle(tint).backgroundColor, backgroundColor];
        // Code on a line with a mark and no tint is the theme's own affair.
        if (span.textContent && behind[1]?.endsWith(", 0)")) return [];
        return { text: span.textContent || content, color, behind };
      });
    });
  });
  expect(texts.length).toBeGreaterThan(10);
  const faint = texts.filter(({ color, behind }) => contrast(color, behind) < 4.5);
  return faint.map(({ text, color, behind }) => `${text}: ${contrast(color, behind).toFixed(2)}`);
}
