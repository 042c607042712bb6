// Compiling CUDA files on save: the one-time offer, and the choice of architecture.
import * as vscode from "vscode";
import type { Focus } from "./focus";
import type { Server } from "./server";
import { BUILD_ANSWER, changeSetting, setting } from "./settings";
import { notify } from "./text";

declare module "./protocol" {
  interface Status {
    /** Where the PTX of a source file is from. */
    build?: {
      state: "off" | "running" | "failed" | "done" | "elsewhere";
      /** The one that is shown, and those of the project. */
      architecture?: string;
      architectures: string[];
    };
  }
}

const USUAL_ARCHITECTURES = ["sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100", "sm_120"];

/** Once for each workspace, when a CUDA file has no measurement. */
export function offerToBuild(server: Server, focus: Focus): vscode.Disposable {
  return focus.onChange(() => {
    const { state, build } = focus.status ?? {};
    const isUseful = build?.state === "off" && state !== "exact" && state !== "aligned";
    if (!isUseful || !vscode.workspace.isTrusted || server.memory.get(BUILD_ANSWER) !== undefined) return;
    void server.memory.update(BUILD_ANSWER, false);
    notify("Information", "Compile CUDA files on save, to predict their faults? This runs the project's compiler.", {
      "Compile on Save": ["ptx.turnBuildOn"],
      "No, Thanks": ["notifications.hideToasts"],
    });
  });
}

export async function setBuild(server: Server, isOn = !server.memory.get<boolean>(BUILD_ANSWER, false)): Promise<void> {
  if (!vscode.workspace.isTrusted)
    throw new Error("Compiling runs the project's commands. Trust this workspace first.");
  if (setting<boolean>("build.enabled", false))
    throw new Error("ptx-lsp.build.enabled has turned it on for every workspace.");
  await server.memory.update(BUILD_ANSWER, isOn);
  await server.sendSettings();
  vscode.window.setStatusBarMessage(`Compiling on save is ${isOn ? "on" : "off"} in this workspace`, 5000);
}

export async function chooseArchitecture(focus: Focus): Promise<void> {
  const { architecture, architectures = [] } = focus.status?.build ?? {};
  const items = [...new Set([...architectures, ...USUAL_ARCHITECTURES])].map((name) => ({
    label: name,
    description: name === architecture ? "current" : architectures.includes(name) ? "of this project" : "",
    name,
  }));
  const byDefault = { label: "Default", description: "the project's newest", name: undefined };
  const picked = await vscode.window.showQuickPick([...items, byDefault], { placeHolder: "Architecture to show" });
  if (picked) await changeSetting("build.arch", picked.name, true);
}
