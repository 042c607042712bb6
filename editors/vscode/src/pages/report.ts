import { basename } from "node:path";
import type { Places, Report, Roofline } from "../protocol";
import { adviceItem, placeName, sourceName } from "./advice";
import { type Content, html, link, Markup, notes, prose } from "./html";
import { traceItems } from "./trace";

/** A browser takes seconds to lay out many more rows. */
const MOST_ROWS = 500;

export function reportPage(path: string, report: Report, roofline?: Roofline): Markup {
  const { summary, kernels, advice, remarks, lines, launches, missing, trace } = report;
  const kernelOf = (name?: string): Report["kernels"][number] | undefined => kernels.find((it) => it.name === name);
  const nameAmongSeveral = (name?: string): Content => kernels.length > 1 && kernelOf(name)?.short_name;

  const kernelRows = kernels.map(
    ({ short_name, display_name, time, time_share, limit, summary, places }) =>
      html`<tr>
        <td class="number">${time}</td>
        <td>${time_share !== undefined && html`<progress value="${time_share}"></progress>`}</td>
        <td>
          <b title="${display_name}">${short_name}</b> <span class="places">${placeLinks(places)}</span>
          ${limit && html`<p>${prose(limit)}</p>`}
          <p class="faint">${summary}</p>
        </td>
      </tr>`,
  );
  const items = advice.map((item, index) => {
    const owner = nameAmongSeveral(item.kernel);
    const places = [owner && html`<span>${owner}</span>`, placeLinks(item.places, sourceName(item))];
    return adviceItem(item, index + 1, prose(item.message), places);
  });
  const lineRows = lines.map(
    ({ parts, text, kernel, places }) =>
      html`<tr>
        <td class="hint">${parts.map((part) => html`<span class="${part.kind}">${part.text}</span> `)}</td>
        <td><code>${text}</code> <span class="faint">${nameAmongSeveral(kernel)}</span></td>
        <td class="places">${placeLinks(places)}</td>
      </tr>`,
  );
  const launchRows = launches.map(({ label, kernel, launch }) => {
    const { ptx, machine_code } = kernelOf(kernel)?.places ?? {};
    return html`<tr>
      <td>${(ptx ?? machine_code) ? link(label, "ptx.openLaunch", { path, kernel, launch }) : label}</td>
    </tr>`;
  });

  return html`<main>
    <h1>${basename(path)}</h1>
    <p class="faint">${summary}</p>
    ${
      missing &&
      html`<aside>
        <p>${prose(missing.message)}</p>
        ${missing.commands.map((command) => html`<pre>${command}</pre>`)}
      </aside>`
    }
    ${trace && [html`<h2>What to tune</h2>`, traceItems(trace.items)]} ${table("Kernels by time", kernelRows)}
    ${!trace && html`<h2>What to fix</h2>`} ${items} ${notes(remarks)} ${table("Hottest lines", lineRows)}
    ${roofline && rooflineSection(path, roofline)} ${table("Launches", launchRows)}
    ${report.notes.length > 0 && html`<h2>Notes</h2>`} ${notes(report.notes)}
  </main>`;
}

function rooflineSection(path: string, { html: figure, baseline }: Roofline): Content {
  if (!figure) return undefined;
  return html`<h2>Roofline</h2>
    <p class="places">
      ${baseline && html`<span>${baseline}</span>`}
      ${link(`Compare with ${baseline ? "another" : "an earlier"} report…`, "ptx.setReportBaseline", { path })}
      ${baseline && link("Stop comparing", "ptx.clearReportBaseline", { path })}
    </p>
    ${new Markup(figure)}`;
}

function table(title: string, rows: Markup[]): Content {
  if (rows.length === 0) return undefined;
  return html`<h2>${title}</h2>
    <table>
      ${rows.slice(0, MOST_ROWS)}
    </table>
    ${rows.length > MOST_ROWS && html`<p class="faint">These are the first ${MOST_ROWS} of ${rows.length}.</p>`}`;
}

/** `sourceName` is shown without a link where the file is nowhere to be found. */
function placeLinks({ source, ptx, machine_code }: Places, sourceName?: string): Content {
  const name = source ? placeName(source) : sourceName;
  return [
    source ? link(name, "ptx.openWithAllLaunches", source) : name && html`<span>${name}</span>`,
    ptx && link(`PTX line ${ptx.line}`, "ptx.openWithAllLaunches", ptx),
    machine_code && link(instructionName(machine_code.offset), "ptx-lsp.showMachineCode", machine_code),
  ];
}

function instructionName(offset?: number): string {
  return offset === undefined ? "machine code" : `instruction 0x${offset.toString(16).padStart(4, "0")}`;
}
