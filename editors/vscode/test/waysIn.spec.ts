// Triton's cache, headers and traces: the answer must be inside the window. These need nvcc and ptxas.
import { expect, type Locator } from "@playwright/test";
import { readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { test } from "./codeServer";
import { addFixture, configure, cudaTools } from "./window";

const settings = { "window.autoDetectColorScheme": true };
const WHOLE = { ratio: 1 };

test("Triton's configurations have one lens, a table, and names that tell them apart", async ({ openWindow }) => {
  const window = await openWindow({
    settings,
    prepare: (folder) => {
      configure(folder, cudaTools());
      addFixture(folder, "triton");
      utimesSync(join(folder, "triton/k.py"), 0, 0);
    },
  });
  await window.open("triton/k.py", 5);
  await window.showSideBar();
  await window.expectHint("tl.store", /~uncoalesced 8× in tile 256/);
  const lens = window.lens(/^fix first: .* in tile 256 · 3 configurations…$/);
  await expect.poll(() => window.roomAfter(lens)).toBeGreaterThan(0);
  await expect(window.advice.locator("section", { hasText: "8× the sectors" }).locator("h2")).toHaveText(
    "fill · tile 256",
  );
  await expect(window.advice.locator("section", { hasText: "tile 128" })).toContainText("latency-bound");
  await window.expectHint("tl.arange", /^~\d+% \| estimate for tile \d+$/);

  await window.line("def fill").getByText("fill").hover();
  const hover = window.page.locator(".monaco-hover:visible");
  await expect(hover.locator(".monaco-tokenized-source").first()).toContainText(/Estimate.*tile 512/s);
  await expect(hover.locator(".monaco-tokenized-source").first()).toBeInViewport(WHOLE);
  await window.keepPicture("configurations");

  await test.step("an edit above the kernel outlives the server", async () => {
    window.rewrite("triton/k.py", "import triton\n", "import os\nimport triton\n");
    await expect(window.line("import os")).toBeVisible();
    await window.run("PTX: Restart Server");
    await window.expectHint("tl.store", /~uncoalesced 8× in tile 256(?!.*old)/);
  });

  await lens.click();
  await expect(window.picks).toHaveCount(3);
  await window.pick("tile 256");
  await expect(window.line("mul.wide.u32")).toContainText("32;");
});

test("a file with no build offers one, and its errors and its header's kernels are shown", async ({ openWindow }) => {
  const window = await openWindow({
    settings,
    prepare: (folder) => {
      configure(folder, cudaTools());
      addFixture(folder, "headers");
      renameSync(join(folder, "headers/mix.hpp"), join(folder, "mix.txt"));
    },
  });
  await window.open("headers/main.cu");
  await window.showSideBar();
  await expect(window.advice.getByText("For predictions, compile it")).toBeInViewport(WHOLE);
  await window.advice.getByRole("link", { name: "Compile on save" }).click();
  await window.advice.getByRole("link", { name: "Show the build's error" }).click();
  const problem = window.page.locator(".markers-panel .monaco-list-row", { hasText: "mix.hpp: No such file" });
  await expect(problem).toContainText("build.flags");
  await expect(problem).toBeInViewport();
  await window.keepPicture("build-error");

  renameSync(join(window.folder, "mix.txt"), join(window.folder, "headers/mix.hpp"));
  await expect(problem).toHaveCount(0);
  const spill = window.advice.locator("article", { hasText: /spill/i }).first();
  await spill.getByRole("link", { name: /^mix\.hpp:\d+$/ }).click();
  await expect(window.editor).toHaveAttribute("data-uri", /mix\.hpp$/);
  await expect.poll(() => window.roomAfter(window.lens(/^<80> spills .* · 3 instances…$/))).toBeGreaterThan(0);
  await window.expectHint("values[k] *=", /spills .* in mix<80>(?!.*old)/);

  await test.step("at 1280 pixels a finding after a long line is repeated above it", async () => {
    await window.page.setViewportSize({ width: 1280, height: 800 });
    const above = window.lens(/spills \d+ B · reloads 136 B in mix<80>/);
    await expect.poll(() => window.roomAfter(above)).toBeGreaterThan(0);
    await expect.poll(() => window.cutOffFindings()).toEqual([]);
    await window.keepPicture("header");
    await above.click();
    await window.expectCursor(13);
    await expect(window.page.locator(".monaco-hover:visible").getByText("To fix")).toBeInViewport();
    await window.keepPicture("spill-hover");
  });
});

test("a .cpp file that the project builds as CUDA has its header's advice", async ({ openWindow }) => {
  const window = await openWindow({
    settings: { ...settings, "ptx-lsp.build.enabled": true },
    prepare: (folder) => {
      configure(folder, cudaTools());
      addFixture(folder, "headers");
      const directory = join(folder, "headers");
      renameSync(join(directory, "main.cu"), join(directory, "main.cpp"));
      const command = [cudaTools()["ptx-lsp.build.nvcc"], "-x", "cu", "-arch=sm_86", "-c", "main.cpp"];
      const entry = { directory, file: "main.cpp", arguments: command };
      writeFileSync(join(directory, "compile_commands.json"), JSON.stringify([entry]));
    },
  });
  await window.open("headers/main.cpp");
  await expect(window.status).toContainText("nvcc for sm_86");
  await window.showSideBar();
  await expect(window.advice.getByRole("link", { name: /^mix\.hpp:\d+$/ }).first()).toBeInViewport(WHOLE);
  await window.keepPicture("cpp");
});

test("the reason for unknown registers is the true one", async ({ openWindow }) => {
  const window = await openWindow({
    settings,
    prepare: (folder) => {
      configure(folder, { ...cudaTools(), "ptx-lsp.arch": "sm_75" });
      writeFileSync(join(folder, "new.ptx"), ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\nret;\n}\n");
    },
  });
  const hover = window.page.locator(".monaco-hover:visible");
  const expectReason = (reason: string): Promise<void> =>
    expect(async () => {
      await window.page.keyboard.press("Escape");
      await window.open("new.ptx", "4:8");
      await window.run("Show or Focus Hover");
      await expect(hover.getByText(reason)).toBeInViewport({ timeout: 5000 });
    }).toPass();
  await expectReason("This PTX is for sm_90, so it cannot be built for sm_75");
  await window.keepPicture("reason");
  configure(window.folder, { "ptx-lsp.ptxas.enabled": false });
  await expectReason("ptxas is turned off");
});

test("a database or an archive has a page only if it is a trace", async ({ openWindow }) => {
  const window = await openWindow({
    settings,
    prepare: (folder) => {
      const trace = readFileSync("../fixtures/trace/step.json");
      writeFileSync(join(folder, "step.json.gz"), gzipSync(trace));
      writeFileSync(join(folder, "step.trace.json"), trace);
      writeFileSync(join(folder, "words.json.gz"), gzipSync('{"words": []}'));
      writeFileSync(join(folder, "shop.sqlite"), Buffer.concat([Buffer.from("SQLite format 3"), Buffer.alloc(4081)]));
      writeFileSync(join(folder, "compiler.trace.json"), '{"traceEvents": []}');
    },
  });
  const group = window.page.locator(".editor-group-container.active");
  const tab = (name: string): Locator => group.getByRole("tab", { name });
  const openForGood = (name: string): Promise<void> => window.page.getByRole("treeitem", { name }).dblclick();
  const others = { "shop.sqlite": "binary", "words.json.gz": "binary", "compiler.trace.json": "traceEvents" };
  for (const name of Object.keys(others)) await openForGood(name);

  await openForGood("step.json.gz");
  await expect(window.report.getByText("blur: 70% of GPU time")).toBeInViewport(WHOLE);
  await expect(tab("step.json.gz")).toHaveCount(1);
  // The server has answered for the trace, so it has for those before it too.
  for (const [name, text] of Object.entries(others)) {
    await tab(name).click();
    await expect(group.locator(".editor-container")).toContainText(text);
  }

  await test.step("a trace's text can still be asked for", async () => {
    await openForGood("step.trace.json");
    await expect(window.report.getByRole("heading", { name: "step.trace.json" })).toBeVisible();
    await window.run("View: Reopen Editor with Text Editor");
    await expect(window.line("traceEvents")).toBeVisible();
    await openForGood("step.json.gz");
    await expect(window.report.getByRole("heading", { name: "step.json.gz" })).toBeVisible();
    await tab("step.trace.json").click();
    await expect(window.line("traceEvents")).toBeVisible();
  });
});

test("a trace names the kernel to tune with no file open, and has a page", async ({ openWindow }) => {
  const window = await openWindow({
    settings,
    prepare: (folder) => {
      addFixture(folder, "trace");
      const plain = join(folder, "trace/step.json");
      writeFileSync(`${plain}.gz`, gzipSync(readFileSync(plain)));
      rmSync(plain);
    },
  });
  await window.showSideBar();
  await expect(window.advice.getByText("blur: 70% of GPU time")).toBeInViewport(WHOLE);
  // A page that loads anything can keep VS Code from showing the next one.
  await expect(window.advice.locator("link, [src]")).toHaveCount(0);
  await expect(window.advice.getByRole("link", { name: "Record it…" })).toHaveCSS("display", "inline-block");
  await window.advice.getByRole("link", { name: "step.json.gz" }).click();
  await expect(window.report.getByText("blur: 70% of GPU time")).toBeInViewport(WHOLE);
  await expect(window.report.getByText("You cannot edit it")).toBeInViewport(WHOLE);
  await window.keepPicture("trace");

  await window.advice.getByRole("link", { name: "blur.cu:3" }).click();
  await window.expectCursor(3);
  await expect(window.advice.getByText("For predictions, compile it")).toBeInViewport();
  await window.advice.getByRole("link", { name: "Record it…" }).click();
  await expect(window.page.locator(".quick-input-widget")).toContainText("The command that launches blur.");
});

test("at 1280 pixels a long line pushes no finding under the minimap, and items count up", async ({ openWindow }) => {
  const window = await openWindow({ settings });
  await window.page.setViewportSize({ width: 1280, height: 800 });
  await window.open("before/tour.cu", 20);
  await window.showSideBar();
  const read = "= tile[threadIdx.x][threadIdx.y];";
  await window.expectHint(read, /32-way bank conflict/);
  const finding = window.line(read).locator('span[class*="TextEditorDecorationType"]').nth(1);
  await expect.poll(() => window.roomAfter(finding)).toBeGreaterThan(0);
  const afterLongLine = window.line("partial[t] += ").locator('span[class*="TextEditorDecorationType"]').first();
  await window.expectHint("partial[t] += ", /^diverges/);
  await expect.poll(() => window.roomAfter(afterLongLine)).toBeGreaterThan(0);
  await expect(window.advice.locator(".rank").nth(2)).toBeAttached();
  const ranks = await window.advice.locator(".rank").allTextContents();
  expect(ranks).toEqual(ranks.map((_, index) => String(index + 1)));
  await window.keepPicture("narrow");

  await window.open("before/tour.sm_70.ptx", 68);
  await window.expectHint("[%r21];", /32-way/);
  await window.run("Show or Focus Hover");
  const hover = window.page.locator(".monaco-hover:visible");
  await expect(hover).toContainText(/bank conflict.*To fix.*PTX ISA/is);
  await expect(hover.getByText("To fix")).toBeInViewport();
  await window.keepPicture("hover");
});
