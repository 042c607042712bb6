import { basename } from "node:path";
import type { Trace } from "../protocol";
import { placeName } from "./advice";
import { button, html, link, type Markup, prose } from "./html";

type Item = Trace["items"][number];

export function traceItems(items: Item[]): Markup {
  return html`<div class="trace">${items.map((item) => traceItem(item, true))}</div>`;
}

/** For the side bar: the first kernel that the user can tune, and in a line each what else holds time. */
export function traceInBrief({ path, items }: Trace): Markup {
  const tunable = items.find((item) => item.record);
  const others = items.filter((item) => !item.record).slice(0, 2);
  return html`<section class="trace">
    <h2>${tunable ? "To tune, from" : "From"} ${link(basename(path), "ptx.openTracePage", { path })}</h2>
    ${tunable && traceItem(tunable, false)} ${others.map(({ title }) => html`<p class="faint">${title}</p>`)}
  </section>`;
}

function traceItem({ title, message, cure, record, sources }: Item, isWhole: boolean): Markup {
  const actions = [
    sources.map((place) => link(placeName(place), "ptx.openPlace", place)),
    sources.length === 0 && html`<span class="faint">Its source is not in this workspace.</span>`,
    button("Record it…", "ptx.record", { uri: sources[0]?.uri, kernel: record }),
  ];
  return html`<article>
    <h3>${title}</h3>
    ${isWhole && html`<p>${prose(message)}</p>`}
    ${record ? html`<p class="places">${actions}</p>` : html`<p class="cure">${prose(cure)}</p>`}
  </article>`;
}
