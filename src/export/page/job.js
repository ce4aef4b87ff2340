/* The processes of a job on one timeline, and the choice of the one that the rest is about. */
/* exported chooseProcess */
"use strict";

const FIRST_PROCESSES = 14;

/** @param {JobProcess} process */
const hasFailed = ({ exit_code, signal }) => Boolean(exit_code || signal);

const chosenInAddress = () => new URLSearchParams(location.hash.slice(1)).get("process");

/** @param {JobProcess} process @param {number} span the job's seconds */
function lifetimeBar(process, span) {
  const bar = element("i", hasFailed(process) ? "failed" : process.dotnet ? "dotnet" : "");
  bar.style.left = `${(100 * process.start_s) / span}%`;
  bar.style.width = `${(100 * process.duration_s) / span}%`;
  bar.title = `From ${show.time(process.start_s)}, for ${show.time(process.duration_s)}`;
  return element("div", "lifetime", bar);
}

/** @param {JobProcess} process @param {string | null} address @param {number} span */
function processRow(process, address, span) {
  const name = element(address === null ? "span" : "a", "", `${process.name} ${process.pid}`);
  if (address !== null) name.setAttribute("href", address);
  const title = element(
    "td",
    "process",
    name,
    element("code", "faint", show.clipped(process.command ?? "")),
  );
  title.style.paddingLeft = `${8 + 16 * Math.min(process.depth, 10)}px`;
  title.title = process.command ?? "";
  return element(
    "tr",
    "",
    title,
    element("td", "span", lifetimeBar(process, span)),
    element("td", "number", show.time(process.duration_s)),
    element("td", "number", process.cpu_s === null ? "" : show.time(process.cpu_s)),
    element("td", "number", process.peak_memory_bytes ? show.size(process.peak_memory_bytes) : ""),
    element("td", hasFailed(process) ? "ending failed" : "ending", process.ending),
  );
}

/** A long list starts with the processes that failed or can be chosen, and their ancestors.
 * @param {JobProcess[]} processes @param {(index: number) => boolean} canChoose */
function firstShown(processes, canChoose) {
  const shown = processes.map(() => processes.length <= FIRST_PROCESSES);
  let below = 0; // the depth of the last row that is shown, going upwards
  for (let i = processes.length - 1; i >= 0; i--) {
    shown[i] ||= canChoose(i) || hasFailed(processes[i]) || processes[i].depth < below;
    if (shown[i]) below = processes[i].depth;
  }
  return shown;
}

/**
 * Draws the job, if the page is of one, and returns the data of the chosen process.
 * @param {PageData} data
 */
function chooseProcess(data) {
  if (!data.job) return data;
  defuse(data.job);
  const { processes, unreadable } = data.job;
  const first = processes.findIndex((process) => process.in_detail);
  const pages = new Map([[String(first), data], ...Object.entries(data.others ?? {})]);
  const asked = chosenInAddress() ?? "";
  const chosen = pages.has(asked) ? asked : String(first);
  const span = processes.reduce((end, p) => Math.max(end, p.start_s + p.duration_s), 0.001);
  const shown = firstShown(processes, (index) => pages.has(String(index)));
  const rows = processes.map((process, index) => {
    const row = processRow(process, pages.has(String(index)) ? `#process=${index}` : null, span);
    if (String(index) === chosen) row.setAttribute("aria-current", "true");
    row.hidden = !shown[index];
    return row;
  });
  const more = byId("more-processes");
  more.hidden = shown.every(Boolean);
  more.textContent = `Show all ${show.count(rows.length)}`;
  more.onclick = () => {
    rows.forEach((row) => (row.hidden = false));
    more.hidden = true;
  };
  byId("job").hidden = false;
  byId("job-span").textContent = `0 to ${show.time(span)}`;
  rows.forEach((row) => byId("process-rows").append(row));
  byId("job-notes").append(...unreadable.map((why) => element("p", "note", `Left out: ${why}.`)));
  return pages.get(chosen) ?? data;
}
