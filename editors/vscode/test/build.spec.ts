// These need nvcc and ptxas.
import { expect } from "@playwright/test";
import { copyFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "./codeServer";
import { configure, cudaTools } from "./window";

const READ = "= tile[threadIdx.x][threadIdx.y];";

/** Leaves one CUDA file, with no PTX and no profile. */
function keepOnlySource(folder: string, settings: object = {}): void {
  configure(folder, { ...cudaTools(), ...settings });
  copyFileSync(join(folder, "before/tour.cu"), join(folder, "kernels.cu"));
  rmSync(join(folder, "after"), { recursive: true });
  for (const name of ["tour.cu", "tour.sm_70.ptx", "gpgpu_inst_stats.txt"]) rmSync(join(folder, "before", name));
}

test("a save is compiled once the user has agreed, which the workspace cannot do", async ({ openWindow }) => {
  const window = await openWindow({
    prepare: (folder) => {
      keepOnlySource(folder, { "ptx-lsp.build.enabled": true, "ptx-lsp.build.folders": [folder] });
    },
  });
  await window.open("kernels.cu", 13);
  await window.notification("Compile CUDA files on save").getByRole("button", { name: "Compile on Save" }).click();
  await window.expectHint(READ, /^~\d+% \| ~32-way bank conflict/);
  await expect(window.lens(/registers.*4 KiB shared/)).toBeVisible();

  await test.step("the cure takes the hint away", async () => {
    await window.line("float tile[TILE][TILE];").click();
    for (const key of ["End", "ArrowLeft", "ArrowLeft"]) await window.page.keyboard.press(key);
    await window.page.keyboard.insertText(" + 1");
    await window.expectHint(READ, /conflict.* \(old\)/);
    await window.page.keyboard.press("Control+s");
    await expect(window.lens(/registers.*4\.1 KiB shared/)).toBeVisible();
    await window.expectHint(READ, /^(~\d+%)?$/);
  });

  await test.step("another architecture", async () => {
    await window.run("PTX: Choose Architecture");
    await window.pick("sm_86");
    await expect(window.status).toContainText("nvcc for sm_86");
  });

  await test.step("an error is in the status", async () => {
    window.rewrite("kernels.cu", "TILE + 1", "TILE + missing");
    await expect(window.status).toContainText('"missing" is undefined');
  });
});

test("a proven fix takes the hint away, and is undone in one step", async ({ openWindow }) => {
  const window = await openWindow({ settings: { "ptx-lsp.build.enabled": true }, prepare: keepOnlySource });
  const padded = window.line("tile[TILE][TILE + 1]");
  await window.open("kernels.cu", 20);
  await window.expectHint(READ, /32-way bank conflict/);
  // The bulb asks again at each move of the cursor, and has a preferred fix once that is proven.
  await window.line(READ).click();
  await window.editor.locator('[class*="lightbulb-auto"]:visible').click();
  await expect(window.page.locator(".action-widget").first()).toContainText(/Pad .*no conflict.*same results/);
  await window.page.keyboard.press("Enter");
  await expect(padded).toBeVisible();
  await window.page.keyboard.press("Control+z");
  await expect(padded).toHaveCount(0);

  await test.step("from the list of advice", async () => {
    await window.run("Focus on What to Fix View");
    const item = window.advice.locator("article", { hasText: "bank conflict" });
    await item.getByRole("link", { name: "fix…" }).click();
    await window.pick("no conflict");
    await expect(padded).toBeVisible();
  });

  await window.run("File: Save");
  await expect(window.lens(/registers.*4\.1 KiB shared/)).toBeVisible();
  await window.expectHint(READ, /^(?!.*conflict)/);
});

test("Quick Fix from the keyboard waits for the proof", async ({ openWindow }) => {
  const window = await openWindow({
    settings: { "ptx-lsp.build.enabled": true, "window.autoDetectColorScheme": true },
    prepare: keepOnlySource,
  });
  await window.open("kernels.cu", 20);
  await window.expectHint(READ, /32-way bank conflict/);
  // VS Code asks by itself a moment after the cursor has moved, and drops the user's question for that.
  for (const key of ["End", "Control+."]) await window.page.keyboard.press(key);
  await expect(window.page.locator(".action-widget").first()).toContainText(/Pad .*no conflict.*same results/);
  await window.keepPicture("quick-fix");
});

test("Restricted Mode compiles nothing, whatever the user's settings say", async ({ openWindow }) => {
  const window = await openWindow({
    settings: { "security.workspace.trust.enabled": true, "ptx-lsp.build.enabled": true },
    prepare: keepOnlySource,
  });
  await window.open("kernels.cu", 13);
  await expect(window.status).toHaveAttribute("aria-label", /compile it with the build\.enabled setting/);
});
