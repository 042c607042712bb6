// Nsight Compute's sample reports, and the tabs that must outlive a reload. One window for all of these.
import { expect } from "@playwright/test";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "./codeServer";
import { configure, copyWithoutLines, cudaTools, joinReports, sample, type Window } from "./window";

const [SLOW, FAST, BARE] = ["transposeCoalesced.ncu-rep", "transposeNoBankConflicts.ncu-rep", "bare.ncu-rep"];
const LOAD = "ld.shared.f32";

let window: Window;

test.beforeAll(async ({ openWindow }) => {
  expect(process.env.NCU_SAMPLES, "Nsight Compute's extras/samples").toBeDefined();
  window = await openWindow({
    settings: { "window.autoDetectColorScheme": true },
    prepare: (folder) => {
      configure(folder, cudaTools());
      const samples = join(process.env.NCU_SAMPLES ?? "", "sharedBankConflicts");
      for (const name of [SLOW, FAST]) copyFileSync(join(samples, name), join(folder, name));
      // With its binaries spoilt, a report has figures and no code.
      const bare = readFileSync(join(samples, SLOW), "latin1").replaceAll("\x7fELF", "\x7f___");
      writeFileSync(join(folder, BARE), bare, "latin1");
      copyWithoutLines(join(samples, SLOW), join(folder, "plain.ncu-rep"));
      copyFileSync(sample("instructionMix/sobelDouble"), join(folder, "sobel.ncu-rep"));
      copyFileSync(sample("instructionMix/sobelFloat"), join(folder, "float.ncu-rep"));
      mkdirSync(join(folder, "joined"));
      joinReports(join(samples, SLOW), join(samples, FAST), join(folder, "joined/both.ncu-rep"));
    },
  });
  // In the first window after an install, VS Code knows the editor for reports only once all extensions have loaded.
  await window.open("before/tour.sm_70.ptx");
  await expect(window.status).toContainText("exact match");
  await window.run("View: Close All Editors");
});

test("a click on a report shows its page, which leads to the PTX and from there to the source", async () => {
  await click(SLOW);
  await expect(window.report.locator("main")).toContainText(/Kernels by time\s+1.42 ms\s+transposeCoalesced/);
  const item = window.report.locator("article", { hasText: "bank conflict" }).first();
  await expect(item).toContainText(/saves about \d+%/);
  await window.keepPicture("report");
  await item.getByRole("link", { name: "PTX line" }).click();
  await expect(window.status).toContainText(`${SLOW}: exact match`);
  await window.expectHint(LOAD, /32-way bank conflict/);

  await window.run("PTX: Open Source or PTX to the Side");
  await expect(window.editor).toHaveAttribute("data-uri", /sharedBankConflicts\.cu$/);
  await window.expectCursor(95);
  await window.expectHint("= tile[threadIdx.x]", /32-way bank conflict/);
  await expect.poll(async () => (await window.markedLines(0)).join()).toContain(LOAD);
  await window.keepPicture("side-by-side");
  await window.run("View: Close All Editors");
});

test("the page leads to a kernel's machine code", async () => {
  await click(SLOW);
  await window.report.getByRole("link", { name: "machine code" }).click();
  await expect(window.editor).toContainText(/\/\*\s0x[0-9a-f]{4}\s/);
  await expect(window.heat).not.toHaveCount(0);
  await window.keepPicture("machine-code");
  await window.run("View: Close All Editors");
});

test("a launch is opened from the page, shown in the status item, and cleared there", async () => {
  await click(SLOW);
  await window.report.getByRole("link", { name: /^0: transposeCoalesced/ }).click();
  await window.clear("launch 0");
  await window.run("PTX: Select Launch…");
  await expect(window.picks.first()).toContainText(/All launches.*current/);
  await window.picks.nth(1).click();
  await window.clear("launch 0");
});

test("a link of the page shows all launches again", async () => {
  await click(SLOW);
  await window.report.getByRole("link", { name: /^0: transposeCoalesced/ }).click();
  await expect(window.status).toContainText("launch 0");
  await click(SLOW);
  await window.report.getByRole("link", { name: "PTX line" }).first().click();
  await expect(window.status).toContainText(/exact match(?!.*launch 0)/);
});

test("after a launch is picked, the page's links to another kernel show that kernel's figures", async () => {
  const both = join(window.folder, "joined/both.ncu-rep");
  const openPage = async (): Promise<void> => {
    await window.run("PTX: Open Trace…");
    await window.chooseFile(both);
  };
  const other = window.report.locator("tr", { hasText: "transposeNoBankConflicts" }).first();
  for (const link of [/^PTX line/, /\.cu:/]) {
    await openPage();
    await window.report.getByRole("link", { name: /^0: transposeCoalesced/ }).click();
    await expect(window.status).toContainText("launch 0");
    await openPage();
    await other.getByRole("link", { name: link }).click();
    await expect(window.status).toContainText(/both\.ncu-rep(?!.*launch)/);
    await expect(window.lens(/998 µs/)).toBeInViewport();
  }
  await window.run("View: Close All Editors");
});

test("a report without lines gives one command, and its launches can be picked", async () => {
  await click("plain.ncu-rep");
  await expect(window.report.locator("aside pre")).toHaveText([/^ncu /]);
  await expect(window.report.locator("aside p")).not.toContainText("ncu ");
  await window.keepPicture("report-without-lines");
  await window.report.getByRole("link", { name: /^0: transposeCoalesced/ }).click();
  await expect(window.editor).toContainText(/\/\*\s0x[0-9a-f]{4}\s/);
  await expect(window.status).toContainText("launch 0");
  await window.run("View: Close All Editors");
});

test("a report's page has its kernel on a roofline, with an arrow from its baseline", async () => {
  const roofline = window.report.locator(".roofline");
  await click("float.ncu-rep");
  await expect(roofline.locator("figcaption")).toContainText(/GFLOP\/s .* fp32/);
  await expect(roofline.locator("line.arrow")).toHaveCount(0);

  await window.report.getByRole("link", { name: "Compare with an earlier report…" }).click();
  await window.chooseFile(join(window.folder, "sobel.ncu-rep"));
  await expect(roofline.locator("figcaption")).toContainText(/fp32.*Before.*fp64/);
  await roofline.scrollIntoViewIfNeeded();
  await expect(roofline.locator("line.arrow")).toBeInViewport({ ratio: 1 });
  await window.keepPicture("roofline");

  await test.step("the report's PTX has the same baseline", async () => {
    await window.report.getByRole("link", { name: "PTX line" }).first().click();
    await expect(window.status).toContainText("baseline sobel.ncu-rep");
    await click("float.ncu-rep");
    await window.report.getByRole("link", { name: "Stop comparing" }).click();
    await expect(window.report.getByRole("link", { name: "Compare with an earlier report…" })).toBeVisible();
    await expect(roofline.locator("line.arrow")).toHaveCount(0);
  });
  await window.run("View: Close All Editors");
});

test("a report without PTX shows its kernels, and how to record the rest", async () => {
  await window.run("PTX: Open Nsight Compute Report…");
  await window.chooseFile(join(window.folder, BARE));
  await expect(window.report.locator("aside")).toContainText(/holds no PTX.*ncu --set full/s);
  await expect(window.report.locator("main")).toContainText(/1.42 ms\s+transposeCoalesced/);
});

test("kernels with different names are paired by picking", async () => {
  await openPtxOf(FAST);
  await window.run("PTX: Set Baseline…");
  await window.chooseFile(join(window.folder, SLOW));
  await expect(window.notification("Pair them")).toBeVisible();
  await window.run("PTX: Go to Kernel…");
  await window.pick("transposeNoBankConflicts");
  await window.lens("pair it").click();
  await window.pick("transposeCoalesced");
  await expect(window.lens("faster")).toContainText("time −30%");
  await window.keepPicture("baseline");
  await window.clear("transposeNoBankConflicts against transposeCoalesced");
  await expect(window.lens("pair it")).toBeVisible();
  await window.run("PTX: Clear Loaded Profiles");
});

test("a report's PTX says that it is read-only, and outlives a restart and a reload", async () => {
  await openPtxOf(SLOW);
  await expect(window.status).toContainText("read-only");
  await window.page.keyboard.type("x");
  await expect(window.page.locator(".monaco-editor-overlaymessage")).toContainText("read-only");

  await window.run("PTX: Restart Server");
  await window.run("PTX: Go to Hot Line…");
  await window.pick("32-way bank conflict");
  await window.expectHint(LOAD, /32-way bank conflict/);
  await window.reload();
  await window.expectHint(LOAD, /32-way bank conflict/);
  await expect(window.status).toContainText(`${SLOW}: exact match`);
});

test("the tour keeps its tab and its edits", async () => {
  await window.run("PTX: Open the Tour");
  await window.expectHint("[%r21];", /32-way bank conflict/);
  await window.page.keyboard.press("End");
  await window.page.keyboard.type(" // mine");
  await window.run("File: Save");
  await expect(window.page.locator(".tab.dirty")).toHaveCount(0);
  await window.reload();
  await window.expectHint("// mine", /32-way bank conflict/);

  await window.run("View: Close All Editors");
  await window.run("PTX: Open the Tour");
  await window.expectHint("// mine", /32-way bank conflict/);
});

async function click(file: string): Promise<void> {
  await window.page.getByRole("treeitem", { name: file }).click();
}

async function openPtxOf(report: string): Promise<void> {
  await window.run("PTX: Open Nsight Compute Report…");
  await window.chooseFile(join(window.folder, report));
  await expect(window.status).toContainText(`${report}: exact match`);
}
