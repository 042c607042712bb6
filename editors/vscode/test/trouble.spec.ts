import { expect } from "@playwright/test";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "./codeServer";
import { configure } from "./window";

const PTX = "before/tour.sm_70.ptx";
const LOAD = "ld.shared.f32 %f2, [%r21];";

test("Restricted Mode shows hints, and runs what the workspace names only once it is trusted", async ({
  openWindow,
}) => {
  const window = await openWindow({
    settings: { "security.workspace.trust.enabled": true },
    prepare: (folder) => {
      configure(folder, {
        "ptx-lsp.server.path": script(folder, "server", `exec '${resolve("server/ptx-lsp")}' "$@"`),
        "ptx-lsp.ptxas.path": script(folder, "ptxas", "exit 1"),
        "ptx-lsp.ptxas.enabled": true,
        "ptx-lsp.profiles": ["after/gpgpu_inst_stats.txt"],
      });
    },
  });
  const ran = (): string[] => ["server", "ptxas"].filter((name) => existsSync(join(window.folder, `${name}.pid`)));
  await window.open(PTX, 68);
  await window.expectHint(LOAD, /32-way bank conflict/);
  // Not by hovering: in a new window the status bar's items still move under the mouse.
  await expect(window.status).toHaveAttribute("aria-label", /Restricted Mode/);
  expect(ran()).toEqual([]);

  await window.page.locator('[id="status.workspaceTrust"]').click();
  await window.trust();
  await window.open(PTX, 68);
  await expect.poll(ran).toEqual(["server", "ptxas"]);
});

test("each kind of trouble is explained", async ({ openWindow }) => {
  const window = await openWindow({
    prepare: (folder) => {
      configure(folder, { "ptx-lsp.server.path": join(folder, "absent") });
      writeFileSync(join(folder, "huge.ptx"), `// ${"x".repeat(1020)}\n`.repeat(51 * 1024));
      writeFileSync(join(folder, "[a](command:ptx.showLog)"), "not a profile");
    },
  });

  await test.step("a missing server", async () => {
    await window.open(PTX, 68);
    await expect(window.notification("Cannot run")).toContainText("Correct ptx-lsp.server.path");
    await expect(window.status).toContainText("not running");
    const server = script(window.folder, "server", `exec '${resolve("server/ptx-lsp")}' "$@"`);
    configure(window.folder, {
      "ptx-lsp.server.path": server,
      "ptx-lsp.discovery": false,
      "ptx-lsp.ptxas.enabled": false,
    });
    await expect(window.status).toContainText(/no profile/i);
    await window.run("Notifications: Clear All Notifications");
  });

  await test.step("a file that is no profile, with markup in its name", async () => {
    await window.run("PTX: Load Profile…");
    await window.chooseFile(join(window.folder, "[a](command:ptx.showLog)"));
    await expect(window.notification("(command:ptx.showLog)")).toBeVisible();
    await window.run("Notifications: Clear All Notifications");
  });

  await test.step("a crash, which loses the loaded profile", async () => {
    await window.run("PTX: Load Profile…");
    await window.chooseFile(join(window.folder, "before/gpgpu_inst_stats.txt"));
    await window.expectHint(LOAD, /32-way bank conflict/);
    process.kill(Number(readFileSync(join(window.folder, "server.pid"), "utf8")), "SIGKILL");
    await expect(window.status).toContainText("not running");
    await expect(window.heat).toHaveCount(0);
    await window.expectHint(LOAD, /^$/);
    await window.notification("server stopped").getByRole("button", { name: "Restart" }).click();
    await expect(window.status).toContainText(/no profile/i);
  });

  await test.step("a file above VS Code's limit", async () => {
    await window.page.getByRole("treeitem", { name: "huge.ptx" }).click();
    await window.page.getByRole("button", { name: "Open Anyway" }).click();
    await expect(window.notification("above 50 MiB")).toContainText("ptx-lsp annotate FILE --kernel");
  });
});

/** A program that leaves its process id in NAME.pid. */
function script(folder: string, name: string, body: string): string {
  const path = join(folder, name);
  writeFileSync(path, `#!/bin/sh\necho $$ >"$0.pid"\n${body}\n`, { mode: 0o755 });
  return path;
}
