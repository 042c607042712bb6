import { basename } from "node:path/win32";
import type { Advice, Kernel, Place } from "../protocol";
import { type Content, html, link, type Markup, prose } from "./html";

/** The server calls a smaller saving next to nothing, and it gets no badge. */
const MIN_SAVING = 0.02;

/** The side bar: each build of a kernel with what limits it and its items. They follow their best item, then their time. */
export function advicePage(uri: string, isPtx: boolean, kernels: Kernel[], advice: Advice[]): Markup {
  const keyOf = (name: string, configuration = ""): string => `${name} ${configuration}`;
  const ofItem = (item: Advice): string => keyOf(item.kernel, item.configuration);
  const ofKernel = (kernel: Kernel): string => keyOf(kernel.name, kernel.configuration);
  const keys = new Set([...advice.map(ofItem), ...kernels.map(ofKernel)]);
  let count = 0;
  const section = (key: string): Content => {
    const kernel = kernels.find((known) => ofKernel(known) === key);
    const items = advice.filter((item) => ofItem(item) === key);
    if (items.length === 0 && !kernel?.limit) return undefined;
    const title = [kernel?.short_name ?? key, kernel?.configuration && ` · ${kernel.configuration}`];
    return html`<section>
      <h2>${kernel?.line ? link(title, "ptx.openPlace", { uri, line: kernel.line }) : title}</h2>
      <p class="limit">${prose(kernel?.limit ?? kernel?.summary ?? "")}</p>
      ${items.map((item) => jumpingItem(item, ++count, item.line ?? kernel?.line))}
    </section>`;
  };
  const jumpingItem = (item: Advice, rank: number, line?: number): Markup => {
    if (line === undefined) {
      return adviceItem(item, rank, link(prose(item.message), "ptx-lsp.gotoHottest", { uri, kernel: item.kernel }), []);
    }
    const place = { uri: item.uri ?? uri, line };
    const isHere = place.uri === uri;
    const other = isHere && (isPtx ? sourceName(item) : "PTX");
    return adviceItem(item, rank, link(prose(item.message), "ptx.openPlace", place), [
      link(isHere ? `line ${line}` : placeName(place), "ptx.openPlace", place),
      other && link(other, "ptx.openCounterpartOf", place),
      item.fixable && link("fix…", "ptx.fix", { ...place, kind: item.kind }),
    ]);
  };
  return html`${[...keys].map(section)}`;
}

export function adviceItem(item: Advice, rank: number, title: Content, places: Content[]): Markup {
  // A filled badge is for what was measured or built, as in a hint.
  const isFilled = item.basis !== "predicted" && (item.saving ?? 0) >= MIN_SAVING;
  return html`<article class="${isFilled ? "saves" : item.basis}">
    <span class="rank">${rank}</span>
    <h3>${title}</h3>
    <p class="places"><span class="badge">${item.worth}</span>${places}</p>
    <p class="cure">${prose(item.cure)}</p>
  </article>`;
}

/** The path may be from any system, and Windows's rules know both separators. */
export function sourceName({ source }: Pick<Advice, "source">): string | undefined {
  return source && `${basename(source.file)}:${source.line}`;
}

export function placeName({ uri, line }: Place): string {
  return `${decodeURIComponent(basename(uri))}:${line}`;
}
