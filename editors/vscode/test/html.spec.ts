// The pages of `--format html`. They are tested here because this package has the browser.
import { type Browser, expect, type Page, test } from "@playwright/test";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { launchBrowser } from "./codeServer";
import { addFixture, copyWithoutLines, sample } from "./window";

const [BEFORE, AFTER] = ["before/tour.sm_70.ptx", "after/tour.sm_70.ptx"];
const MARKUP = "</code></td><img src=x onerror=alert(1)>";

let browser: Browser;
let folder: string;

test.beforeAll(async ({ playwright }) => {
  browser = await launchBrowser(playwright.chromium);
  folder = mkdtempSync(join(tmpdir(), "ptx-html-"));
  run("demo", ".");
  const source = join(folder, "before/tour.cu");
  writeFileSync(source, readFileSync(source, "utf8").replace("[threadIdx.y];", `[threadIdx.y]; // ${MARKUP}`));
});

test.afterAll(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

test("a hot line links into the listing, and source text stays text", async () => {
  const page = await open("annotate", BEFORE);
  await page.locator("table.lines").getByRole("link", { name: "68", exact: true }).click();
  await expect(page.locator("tr:target")).toContainText("32-way bank conflict");
  await expect(page.locator("tr:target")).toBeInViewport();
  await expect(page.locator(".listing .source", { hasText: "tour.cu:20" })).toContainText(MARKUP);
  await expect(page.locator("img")).toHaveCount(0);
  await expect(page.locator("svg circle.now")).toHaveCount(4 * 3);
});

test("a kernel's name stays text", async () => {
  const name = "tile<img src=x onerror=f>";
  writeFileSync(
    join(folder, "made-up.csv"),
    `Time (%),Total Time (ns),Instances,Avg (ns),Name\n100.0,9,1,9.0,${name}\n`,
  );
  const page = await open("annotate", "made-up.csv");
  await expect(page.getByRole("heading", { name })).toBeVisible();
  await expect(page.locator("img")).toHaveCount(0);
});

test("a changed line links into the new listing, in light and dark", async () => {
  const page = await open("diff", BEFORE, AFTER);
  await page.getByRole("link", { name: "68 → 66" }).click();
  await expect(page.locator("tr:target")).toContainText("bank conflict gone 33 cy (was 411)");
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(255, 255, 255)");
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(page.locator("body")).not.toHaveCSS("background-color", "rgb(255, 255, 255)");
});

test("a page opens with the answer, and has a legend", async () => {
  const page = await open("annotate", BEFORE);
  await expect(page.locator(".answer")).toContainText("Slowest kernel: drift");
  await expect(page.locator(".advice li").first()).toBeInViewport();
  await page.locator(".advice li", { hasText: "bank conflict" }).getByRole("link").first().click();
  await expect(page.locator("tr:target")).toContainText("ld.shared.f32");
  await expect(page.locator(".legend")).toContainText("predicted");
});

test("on a phone and a tablet no finding is off the screen", async () => {
  for (const words of [
    ["annotate", BEFORE],
    ["diff", AFTER, BEFORE],
  ]) {
    const page = await open(...words);
    for (const width of [390, 768]) {
      await page.setViewportSize({ width, height: 800 });
      const edges = await page
        .locator(".finding, .verdict, .worse")
        .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().right));
      expect(edges.length).toBeGreaterThan(10);
      expect(Math.max(...edges)).toBeLessThanOrEqual(width);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    }
  }
});

test("a comparison says what is better, tints by that, and explains an empty result", async () => {
  const mended = await open("diff", BEFORE, AFTER);
  await expect(mended.locator(".answer")).toContainText(/4 faster.*gone: 32-way bank conflict/s);
  await expect(mended.locator(".listing tr", { hasText: "bank conflict gone" })).toHaveClass(/improved/);
  const spoilt = await open("diff", AFTER, BEFORE);
  await expect(spoilt.locator(".listing tr", { hasText: "32-way" })).toHaveClass(/regressed/);

  await expect((await open("diff", BEFORE, BEFORE)).locator("body")).toContainText("No line changed");
  writeFileSync(join(folder, "other.ptx"), ".version 8.0\n.target sm_70\n.entry other() { ret; }\n");
  await expect((await open("diff", BEFORE, "other.ptx")).locator(".answer")).toContainText("--pair OLD=NEW");
});

test("advice and hot lines quote their source, and time stays inside 1024 pixels", async () => {
  const page = await open("advise", sample("sharedBankConflicts/transposeCoalesced"));
  await page.setViewportSize({ width: 1024, height: 1400 });
  const quoted = /sharedBankConflicts\.cu:95 .*tile\[/;
  await expect(page.locator(".advice .source", { hasText: quoted }).first()).toBeInViewport();
  await expect(page.locator(".lines .source", { hasText: quoted }).first()).toBeVisible();
  await expect(page.locator('.kernels [data-title="Time"]')).toBeInViewport({ ratio: 1 });
});

test("a comparison opens with the source line that explains its verdict, and has a roofline", async () => {
  const pair = ["--pair", "transposeNoBankConflicts=transposeCoalesced"];
  const [fast, slow] = ["transposeNoBankConflicts", "transposeCoalesced"].map((it) =>
    sample(`sharedBankConflicts/${it}`),
  );
  const page = await open("diff", fast ?? "", slow ?? "", ...pair);
  await expect(page.locator(".answer .caveat")).toHaveText(
    "transposeCoalesced is compared with transposeNoBankConflicts.",
  );
  await expect(page.locator("h1")).toHaveText("transposeNoBankConflicts.ncu-rep → transposeCoalesced.ncu-rep");
  const places = await page.locator(".lines .source span").allTextContents();
  expect(places[0]).toBe("sharedBankConflicts.cu:95");
  expect(new Set(places).size).toBe(places.length);

  const [double, float] = [sample("instructionMix/sobelDouble"), sample("instructionMix/sobelFloat")];
  const sobel = await openWithTools("diff", double, float, "--pair", "Sobel<double>=Sobel<float>");
  await expect(sobel.locator(".roofline line.arrow")).toHaveCount(1);
  await expect(sobel.locator(".roofline figcaption")).toContainText(/fp32.*Before.*fp64/);
});

test("different GPUs are said beside the verdict", async () => {
  const report = sample("sharedBankConflicts/transposeCoalesced");
  const renamed = readFileSync(report, "latin1").replaceAll("RTX A4500", "RTX A5000");
  writeFileSync(join(folder, "elsewhere.ncu-rep"), renamed, "latin1");
  const page = await open("diff", report, "elsewhere.ncu-rep");
  const caveat = page.locator(".answer .caveat");
  await expect(caveat).toContainText(/The GPUs differ: .*RTX A4500 before, .*RTX A5000 after/);
  await expect(caveat).toBeInViewport({ ratio: 1 });
});

test("each of Triton's configurations is named, and links into its own listing", async () => {
  addFixture(folder, "triton");
  utimesSync(join(folder, "triton/k.py"), 0, 0);
  const page = await open("advise", "triton/k.py");
  await expect(page.locator(".answer .lead")).toHaveText("fill · tile 256");
  await expect(page.locator(".answer")).not.toContainText("latency-bound");
  const item = page.locator(".advice li", { hasText: "fill · tile 256" }).first();
  await item.getByRole("link").click();
  await expect(page.locator("section:has(tr:target) h2")).toHaveText("fill · tile 256");
  await page.locator(".lines tr", { hasText: "tile 128" }).first().getByRole("link").click();
  await expect(page.locator("section:has(tr:target) h2")).toHaveText("fill · tile 128");
});

test("a trace's page opens with the kernel to tune, and blames no missing ptxas", async () => {
  addFixture(folder, "trace");
  const page = await open("advise", "trace/step.json");
  await expect(page.locator(".answer")).toContainText("ptx-lsp profile --kernel blur");
  await expect(page.getByText("blur: 70% of GPU time, yours")).toBeInViewport({ ratio: 1 });
  await expect(page.locator("body")).not.toContainText("ptxas on PATH");
});

test("a report without lines shows its instructions", async () => {
  copyWithoutLines(sample("sharedBankConflicts/transposeCoalesced"), join(folder, "plain.ncu-rep"));
  const page = await open("advise", "plain.ncu-rep");
  await expect(page.locator(".lines tr", { hasText: "32-way bank conflict" }).first()).toContainText(
    /0x[0-9a-f]{4}.*LDS/,
  );
});

function run(...words: string[]): string {
  const options = { cwd: folder, encoding: "utf8", stdio: "pipe" } as const;
  return execFileSync(resolve("server/ptx-lsp"), words, options);
}

function open(...words: string[]): Promise<Page> {
  return openWithTools(...words, "--no-ptxas");
}

/** Fails if the page asks for anything beside itself. */
async function openWithTools(...words: string[]): Promise<Page> {
  const file = join(folder, "page.html");
  writeFileSync(file, run(...words, "--format", "html"));
  const [page, asked] = [await browser.newPage(), [] as string[]];
  page.on("request", (request) => asked.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  expect(asked).toEqual([pathToFileURL(file).href]);
  await keepPicture(page, words.map((word) => basename(word)).join("-"));
  return page;
}

/** With SCREENSHOTS set to a folder, saves the top of the page there in both themes. */
async function keepPicture(page: Page, name: string): Promise<void> {
  const pictures = process.env.SCREENSHOTS;
  if (!pictures) return;
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const path = join(pictures, `html-${name.replace(/[^\w.-]/g, "")}-${colorScheme}.png`);
    await page.screenshot({ path, fullPage: true, clip: { x: 0, y: 0, width: 1280, height: 2000 } });
  }
}
