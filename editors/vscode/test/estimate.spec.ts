import { expect } from "@playwright/test";
import { test } from "./codeServer";

test("with no profile, a kernel has an estimate and its lines have shares and heat", async ({ openWindow }) => {
  const window = await openWindow({
    settings: {
      "ptx-lsp.discovery": false,
      "ptx-lsp.gpu": "RTX 3080",
      "ptx-lsp.blockSize": 256,
      "ptx-lsp.gridSize": 65536,
    },
  });
  await window.open("before/tour.sm_70.ptx", 172);
  await expect(window.lens(/^~[\d.]+ (µs|ms) on RTX 3080 · \w+-bound/).first()).toBeVisible();
  await window.expectHint("ld.global.f32 %f2, [%rd4+12];", /^~\d+% \| ~uncoalesced 8×/);
  await expect(window.heat).not.toHaveCount(0);
});
