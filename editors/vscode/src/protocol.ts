// What ptx-lsp adds to the Language Server Protocol, as far as this client reads it. Lines and columns count from 1.
import { NotificationType, RequestType } from "vscode-languageclient/node";

export const METRICS = {
  cost: "Cost",
  dram: "DRAM traffic",
  "bank-conflicts": "Bank conflicts",
  coalescing: "Coalescing",
  divergence: "Divergence",
} as const;

export type Metric = keyof typeof METRICS;

export interface Place {
  uri: string;
  line: number;
}

/** Where something in a report can be opened. */
export interface Places {
  ptx?: Place;
  source?: Place;
  machine_code?: { path: string; kernel: string; offset?: number };
}

export interface Part {
  text: string;
  kind: "share" | "finding" | "prediction" | "gone" | "stale" | "figure";
  /** The line that it leads to. */
  link?: number;
}

export interface Hint {
  line: number;
  parts: Part[];
}

export interface HotLine {
  uri: string;
  line: number;
  column: number;
  kernel?: string;
  text?: string;
  hint: string;
  parts: Part[];
  /** 0 (cold) to 4. */
  heat: number;
}

export interface Kernel {
  name: string;
  display_name?: string;
  /** The name without parameters, short enough for a list. */
  short_name: string;
  /** Which of Triton's configurations it is. */
  configuration?: string;
  line?: number;
  summary: string;
  /** One sentence on what limits it. */
  limit?: string;
}

export interface Advice {
  kind: string;
  kernel: string;
  configuration?: string;
  basis: "measured" | "predicted" | "compiler";
  uri?: string;
  line?: number;
  source?: { file: string; line: number };
  /** The estimated share of the kernel's time, from 0 to 1. */
  saving?: number;
  /** For people: the saving, or else what the item rests on. */
  worth: string;
  /** The server may have an edit for it. */
  fixable?: boolean;
  message: string;
  cure: string;
}

export interface Trace {
  path: string;
  summary: string;
  items: {
    title: string;
    message: string;
    cure: string;
    /** The name to record it by, for a kernel that the user can tune. */
    record?: string;
    sources: Place[];
  }[];
}

/** What the lens of a kernel with several builds offers. */
export interface Builds extends Place {
  builds: { instance: number; label: string; summary: string }[];
}

export interface Report {
  trace?: Trace;
  summary: string;
  kernels: (Kernel & { places: Places; time?: string; time_share?: number })[];
  advice: (Advice & { places: Places })[];
  remarks: string[];
  lines: (Omit<HotLine, "uri"> & { places: Places })[];
  launches: Launch[];
  notes: string[];
  /** What the report lacks, and the commands that record it. */
  missing?: { message: string; commands: string[] };
}

export interface Roofline {
  /** Escaped by the server. Empty if no kernel does floating-point work. */
  html: string;
  /** A sentence on the report's baseline. */
  baseline?: string;
  /** With the advice that takes as long as the roofline. */
  report: Report;
}

export interface Launch {
  launch: number;
  kernel: string;
  label: string;
  selected: boolean;
}

export interface Profile {
  path: string;
  format: string;
  match?: string;
  notes?: string[];
}

/** A choice that changes the figures. A command of the server undoes it, or else clearing a setting does. */
export interface Mode {
  label: string;
  clear?: { command: string; arguments: unknown[] };
  setting?: string;
}

export interface Status {
  uri: string;
  state: "loading" | "exact" | "aligned" | "refused" | "facts" | "none";
  summary: string;
  profiles: Profile[];
  modes?: Mode[];
  /** Why the document cannot be edited. */
  read_only?: string;
}

/** The argument of each command, by its name after `ptx-lsp.`. */
export interface ServerCommands {
  gotoHottest: { uri: string; by: Metric };
  gotoNextHot: { uri: string; line: number; by: Metric };
  gotoPreviousHot: { uri: string; line: number; by: Metric };
  gotoLine: { uri: string; line: number };
  gotoPtx: Place & { instance: number };
  loadProfile: { path: string };
  clearProfiles: Record<string, never>;
  selectLaunch: { uri: string; launch?: number };
  setBaseline: { uri: string; path?: string };
  setReportBaseline: { path: string; baseline?: string };
  pairKernel: { uri: string; kernel: string; baseline: string };
  setBlockSize: { uri: string; kernel: string; size?: string };
  openReport: { path: string; kernel?: string; launch?: number };
  showMachineCode: { uri: string; line: number };
  openTour: Record<string, never>;
}

export const hotLinesRequest = new RequestType<
  { uri: string; kernel?: string; by?: Metric; limit?: number },
  { lines: HotLine[] },
  void
>("ptx-lsp/hotLines");

export const kernelsRequest = new RequestType<{ uri: string } | { path: string }, { kernels: Kernel[] }, void>(
  "ptx-lsp/kernels",
);

export const launchesRequest = new RequestType<{ uri: string }, { launches: Launch[] }, void>("ptx-lsp/launches");

export const hintsRequest = new RequestType<{ uri: string; first: number; last: number }, { hints: Hint[] }, void>(
  "ptx-lsp/hints",
);

export const adviceRequest = new RequestType<
  { uri: string },
  { advice: Advice[]; kernels: Kernel[]; remarks: string[] },
  void
>("ptx-lsp/advice");

export const reportRequest = new RequestType<{ path: string }, Report, void>("ptx-lsp/report");

export const rooflineRequest = new RequestType<{ path: string }, Roofline, void>("ptx-lsp/roofline");

export const isTraceRequest = new RequestType<{ path: string }, boolean, void>("ptx-lsp/isTrace");

export const traceRequest = new RequestType<object, { trace?: Trace }, void>("ptx-lsp/trace");

export const counterpartRequest = new RequestType<Place, Place, void>("ptx-lsp/counterpart");

export const matchingLinesRequest = new RequestType<
  Place & { other: string },
  { own: number[]; other: number[] },
  void
>("ptx-lsp/matchingLines");

export const pairsRequest = new RequestType<
  { uri: string },
  { kernels: (Kernel & { baseline?: string })[]; baseline: Kernel[] },
  void
>("ptx-lsp/pairs");

export const blockSizeRequest = new RequestType<
  { size: string; uri?: string; kernel?: string },
  { problem?: string },
  void
>("ptx-lsp/checkBlockSize");

export const statusNotification = new NotificationType<Status>("ptx-lsp/status");
