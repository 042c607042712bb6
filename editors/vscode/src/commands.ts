import * as vscode from "vscode";
import { chooseArchitecture, setBuild } from "./build";
import { fix, type FixPlace } from "./fix";
import type { Focus } from "./focus";
import { lineLabel } from "./hotLinesView";
import { type KernelPlace, pairKernel, setBlockSize, setKernelBlockSize } from "./kernelPrompts";
import { kernelItem, pick } from "./pickers";
import { hotLinesRequest, kernelsRequest, launchesRequest, type Metric, METRICS } from "./protocol";
import type { Builds, Place, ServerCommands } from "./protocol";
import { record, type RecordTarget } from "./recording";
import { openReportPage } from "./reportEditor";
import type { Server } from "./server";
import { changeSetting, isOn, setting } from "./settings";
import { openCounterpart, openPlace } from "./sideBySide";
import { showStatusMenu } from "./statusItem";
import { literal, messageOf, notify } from "./text";

const REPORTS = { "Nsight Compute reports": ["ncu-rep", "ncu-repz", "nsight-cuprof-report"] };

const HINTS = {
  latency: "Latency",
  dram: "Memory traffic",
  bankConflicts: "Bank conflicts",
  coalescing: "Coalescing",
  divergence: "Divergence",
  predictions: "Predictions",
  estimates: "Estimates",
  liveRegisters: "Live registers on every line",
  source: "Hints on CUDA and Python source",
};

/** A command that needs a file takes it as its argument, and asks when it has none. */
export function registerCommands(server: Server, focus: Focus, memory: vscode.Memento): vscode.Disposable[] {
  const commands: Record<string, (file?: vscode.Uri) => unknown> = {
    gotoHottest: () => server.execute("gotoHottest", { uri: focus.place().uri, by: focus.metric }),
    gotoNextHot: () => server.execute("gotoNextHot", { ...focus.place(), by: focus.metric }),
    gotoPreviousHot: () => server.execute("gotoPreviousHot", { ...focus.place(), by: focus.metric }),
    pickHotLine: () => pickHotLine(server, focus.place().uri, focus.metric),
    pickKernel: () => pickKernel(server, focus.place().uri),
    sortHotLines: () => sortHotLines(focus),
    loadProfile: (file) => loadProfile(server, file),
    clearProfiles: () => server.execute("clearProfiles", {}),
    openReport: (file) => openReport(server, file),
    openTrace,
    selectLaunch: () => selectLaunch(server, focus.place().uri),
    setBaseline: (file) => setBaseline(server, focus.place().uri, file),
    clearBaseline: () => server.execute("setBaseline", { uri: focus.place().uri }),
    chooseHints,
    toggleBuild: () => setBuild(server),
    turnBuildOn: () => setBuild(server, true),
    chooseArchitecture: () => chooseArchitecture(focus),
    setBlockSize: () => setBlockSize(server),
    openCounterpart: () => openCounterpart(server, focus.place()),
    showMachineCode: () => server.execute("showMachineCode", focus.place()),
    showStatusMenu: () => showStatusMenu(server, focus),
    toggleHeat: () => changeSetting("heat.enabled", !isOn("heat.enabled")),
    openTour: () => server.execute("openTour", {}),
    restartServer: () => server.restart(),
    showLog: () => {
      server.log.show();
    },
  };
  const withArgument = {
    allowOpcode: ({ opcode }: { opcode: string }) =>
      changeSetting("opcodes", [...setting<string[]>("opcodes", []), opcode], true),
    // A lens names its kernel. From the palette the user picks one.
    setKernelBlockSize: (kernel?: KernelPlace) => setKernelBlockSize(server, kernel ?? { uri: focus.place().uri }),
    pairKernel: (kernel?: KernelPlace) => pairKernel(server, kernel ?? { uri: focus.place().uri }),
    pickBuild: (builds: Builds) => pickBuild(server, builds),
    explainLine,
    record: (target?: RecordTarget) => record(server, memory, target),
    // The links of the pages.
    openPlace: (place: Place) => openPlace(place),
    openWithAllLaunches: (place: Place) => openWithAllLaunches(server, place),
    fix: (place: FixPlace) => fix(server, place),
    openCounterpartOf: (place: Place) => openCounterpart(server, place),
    openTracePage: ({ path }: { path: string }) => openReportPage(vscode.Uri.file(path)),
    setReportBaseline: ({ path }: { path: string }) => setReportBaseline(server, path),
    clearReportBaseline: ({ path }: { path: string }) => server.execute("setReportBaseline", { path }),
    openLaunch: (launch: ServerCommands["openReport"]) => server.execute("openReport", launch),
  };
  const fileOf = (argument: unknown): vscode.Uri | undefined => (argument instanceof vscode.Uri ? argument : undefined);
  return [
    ...Object.entries(commands).map(([name, run]) => register(name, (argument) => run(fileOf(argument)))),
    ...Object.entries(withArgument).map(([name, run]) => register(name, run)),
  ];
}

function register(name: string, run: (argument: never) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(`ptx.${name}`, async (argument: never) => {
    try {
      await run(argument);
    } catch (error) {
      notify("Error", messageOf(error));
    }
  });
}

async function pickHotLine(server: Server, uri: string, by: Metric): Promise<void> {
  const { lines } = await server.request(hotLinesRequest, { uri, by });
  const items = lines.map((hot) => ({ ...lineLabel(hot), line: hot.line }));
  const picked = await pick(items, `Hot lines by ${METRICS[by]}`, "No line of this file has such a measurement.");
  if (picked) await server.execute("gotoLine", { uri, line: picked.line });
}

async function pickKernel(server: Server, uri: string): Promise<void> {
  const { kernels } = await server.request(kernelsRequest, { uri });
  const items = kernels.filter((kernel) => kernel.line !== undefined).map(kernelItem);
  const picked = await pick(items, "Kernels, hottest first", "This file has no PTX kernel.");
  if (picked?.kernel.line) await server.execute("gotoLine", { uri, line: picked.kernel.line });
}

async function pickBuild(server: Server, { uri, line, builds }: Builds): Promise<void> {
  const items = builds.map(({ label, summary, instance }) => ({
    label: literal(label),
    detail: literal(summary),
    instance,
  }));
  const picked = await vscode.window.showQuickPick(items, { placeHolder: "Build whose PTX to open" });
  if (picked) await server.execute("gotoPtx", { uri, line, instance: picked.instance });
}

async function explainLine(place: Place): Promise<void> {
  await openPlace(place);
  await vscode.commands.executeCommand("editor.action.showHover");
}

async function openTrace(file?: vscode.Uri): Promise<void> {
  const path = await pathOf(file, { title: "Open a trace of PyTorch, Nsight Systems or Proton" });
  if (path) await openReportPage(vscode.Uri.file(path));
}

async function sortHotLines(focus: Focus): Promise<void> {
  const items = Object.entries(METRICS).map(([metric, label]) => ({
    label,
    description: metric === focus.metric ? "current" : undefined,
    metric: metric as Metric,
  }));
  const picked = await vscode.window.showQuickPick(items, { placeHolder: "Rank lines by" });
  if (picked) focus.rankBy(picked.metric);
}

async function loadProfile(server: Server, file?: vscode.Uri): Promise<void> {
  const path = await pathOf(file, { title: "Load Profile" });
  if (path) await server.execute("loadProfile", { path });
}

async function openReport(server: Server, file?: vscode.Uri): Promise<void> {
  const path = await pathOf(file, { title: "Open Report", filters: REPORTS });
  if (!path) return;
  const { kernels } = await server.request(kernelsRequest, { path });
  if (kernels.every((kernel) => kernel.line === undefined)) return openReportPage(vscode.Uri.file(path));
  if (kernels.length <= 1) return server.execute("openReport", { path });
  const picked = await vscode.window.showQuickPick(kernels.map(kernelItem), { placeHolder: "Kernel to open" });
  if (picked) await server.execute("openReport", { path, kernel: picked.kernel.name });
}

async function selectLaunch(server: Server, uri: string): Promise<void> {
  const { launches } = await server.request(launchesRequest, { uri });
  const all = { label: "All launches, summed", launch: undefined, selected: !launches.some((one) => one.selected) };
  const items = (launches.length > 0 ? [all, ...launches] : []).map(({ label, launch, selected }) => ({
    label: literal(label),
    description: selected ? "current" : undefined,
    launch,
  }));
  const picked = await pick(
    items,
    "Launch to show",
    "No launches to choose from: they come from an Nsight Compute report.",
  );
  if (picked) await server.execute("selectLaunch", { uri, launch: picked.launch });
}

/** A report's page is about all launches, and one that was picked earlier may be of another kernel. */
async function openWithAllLaunches(server: Server, place: Place): Promise<void> {
  await openPlace(place);
  const document = vscode.window.activeTextEditor?.document;
  const modes = (document && server.status(document)?.modes) ?? [];
  if (modes.some(({ clear }) => clear?.command === "ptx-lsp.selectLaunch"))
    await server.execute("selectLaunch", { uri: place.uri });
}

async function setBaseline(server: Server, uri: string, file?: vscode.Uri): Promise<void> {
  const path = await pathOf(file, { title: "Baseline: the earlier run's source file, PTX file or report" });
  if (path) await server.execute("setBaseline", { uri, path });
}

async function setReportBaseline(server: Server, path: string): Promise<void> {
  const baseline = await pathOf(undefined, { title: "Baseline: the earlier run's report", filters: REPORTS });
  if (baseline) await server.execute("setReportBaseline", { path, baseline });
}

async function chooseHints(): Promise<void> {
  const items = Object.entries(HINTS).map(([name, label]) => {
    const key = `hints.${name}`;
    return { label, key, picked: isOn(key) };
  });
  const chosen = await vscode.window.showQuickPick(items, { canPickMany: true, placeHolder: "Hints to show" });
  if (!chosen) return;
  for (const item of items) {
    if (chosen.includes(item) !== item.picked) await changeSetting(item.key, !item.picked);
  }
}

async function pathOf(file: vscode.Uri | undefined, options: vscode.OpenDialogOptions): Promise<string | undefined> {
  return (file ?? (await vscode.window.showOpenDialog(options))?.[0])?.fsPath;
}
