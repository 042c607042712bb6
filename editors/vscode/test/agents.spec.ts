import { test } from "./codeServer";

test("the editor's agents are offered the server", async ({ openWindow }) => {
  const window = await openWindow({
    settings: { "chat.disableAIFeatures": false, "chat.agentsControl.enabled": "hidden" },
  });
  await window.open("before/tour.sm_70.ptx", 68);
  await window.expectHint("ld.shared.f32 %f2, [%r21];", /32-way bank conflict/);
  await window.run("MCP: List Servers");
  await window.pick("ptx-lsp");
  await window.pick("Start Server");
  await window.page.getByText("Discovered 6 tools").waitFor();
});
