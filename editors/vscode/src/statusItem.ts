import * as vscode from "vscode";
import type { Focus } from "./focus";
import { METRICS, type Status } from "./protocol";
import type { Server } from "./server";
import { clearSetting } from "./settings";
import { literal } from "./text";

const ICONS: Record<Status["state"], string> = {
  loading: "loading~spin",
  exact: "flame",
  aligned: "git-compare",
  refused: "warning",
  facts: "info",
  none: "circle-slash",
};

/** Says which profile is shown and how well it matches, or why there is none. It also names each choice that changes the figures. */
export function showStatusItem(server: Server, focus: Focus): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("profile", vscode.StatusBarAlignment.Left);
  item.name = "PTX Profile";
  item.command = "ptx.showStatusMenu";

  const update = (): void => {
    const { status } = focus;
    if (server.failure) {
      item.text = "$(error) PTX server not running";
      item.tooltip = server.failure;
    } else {
      // The reason and the remedy follow the first sentence, and are for the tooltip.
      const words = [status?.summary.split(". ")[0] ?? "PTX", ...choices(server, focus).map(({ label }) => label)];
      const lock = status?.read_only ? " · $(lock) read-only" : "";
      item.text = `$(${ICONS[status?.state ?? "loading"]}) ${literal(words.join(" · "))}${lock}`;
      item.tooltip = status && describe(status);
    }
    const alarm = server.failure
      ? "error"
      : status?.state === "refused" || status?.build?.state === "failed"
        ? "warning"
        : undefined;
    item.backgroundColor = alarm && new vscode.ThemeColor(`statusBarItem.${alarm}Background`);
    if (focus.editor) item.show();
    else item.hide();
  };
  update();
  return vscode.Disposable.from(item, focus.onChange(update));
}

/** Offers to clear each choice. With none, it lists the commands at once. */
export async function showStatusMenu(server: Server, focus: Focus): Promise<void> {
  const listCommands = (): unknown => vscode.commands.executeCommand("workbench.action.quickOpen", ">PTX: ");
  const clears = choices(server, focus).map(({ label, clear }) => ({
    label: `$(close) Clear: ${literal(label)}`,
    run: clear,
  }));
  const all = { label: "$(list-unordered) All PTX Commands…", run: listCommands };
  const picked = clears.length > 0 ? await vscode.window.showQuickPick([...clears, all]) : all;
  await picked?.run();
}

function choices(server: Server, focus: Focus): { label: string; clear: () => unknown }[] {
  const ofServer = (focus.status?.modes ?? []).map(({ label, clear, setting = "" }) => ({
    label,
    clear: () => (clear ? server.run(clear) : clearSetting(setting)),
  }));
  const metric = {
    label: `sorted by ${METRICS[focus.metric]}`,
    clear: () => {
      focus.rankBy("cost");
    },
  };
  return focus.metric === "cost" ? ofServer : [...ofServer, metric];
}

function describe({ summary, profiles, read_only }: Status): string {
  const paragraphs = profiles.map(({ path, format, match, notes = [] }) => {
    const kind = match ? `${format}, ${match}` : format;
    return [`${vscode.workspace.asRelativePath(path)} (${kind})`, ...notes].join("\n");
  });
  if (read_only) paragraphs.push(read_only);
  if (!vscode.workspace.isTrusted) paragraphs.push("Restricted Mode: no compiler and no ptxas runs.");
  return [summary, ...paragraphs].join("\n\n");
}
