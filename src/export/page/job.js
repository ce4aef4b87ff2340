/* The processes of a job on one timeline, and the choice of the one that the rest is about. */
/* exported drawJob, hasFailed */
"use strict";

const FIRST_PROCESSES = 14;

/** @param {JobProcess} process */
const hasFailed = ({ exit_code, signal, trouble }) => Boolean(exit_code || signal || trouble);

/** Why it cannot be chosen. @param {JobProcess} process */
function excuse({ traces, sdk, dotnet }) {
  if (traces.length) return `Not in this page: report on ${traces.at(-1)} alone`;
  if (sdk) return "No trace: it is the SDK's, which --preset ci spares";
  return dotnet ? "No trace among these files" : "No trace: not .NET, or left out of the recording";
}

/** @param {JobProcess} process @param {string} address @param {number} span the job's seconds */
function processCells(process, address, span) {
  const { name, pid, depth, command, start_s, duration_s, cpu_s, peak_memory_bytes } = process;
  const link = element(address ? "a" : "span", "", `${name} ${pid}`);
  const title = element("div", "", link, element("code", "faint", show.clipped(command ?? "")));
  const state = hasFailed(process) ? "failed" : "";
  const life = element("i", state || (process.dotnet ? "dotnet" : ""));
  if (address) link.setAttribute("href", address);
  else title.append(element("small", "faint", excuse(process)));
  title.style.setProperty("--depth", `${Math.min(depth, 10)}`);
  title.title = command ?? "";
  life.style.left = `${(100 * start_s) / span}%`;
  life.style.width = `${(100 * duration_s) / span}%`;
  life.title = `From ${show.time(start_s)}, for ${show.time(duration_s)}`;
  return [
    title,
    life,
    show.time(duration_s),
    cpu_s === null ? "" : show.time(cpu_s),
    peak_memory_bytes ? show.size(peak_memory_bytes) : "",
    element("span", state, [process.trouble, process.ending].filter(Boolean).join("\n")),
  ];
}

/** A long list starts with the processes that failed or can be chosen, and their ancestors.
 * @template {JobProcess & {page?: PageData}} Process @param {Process[]} processes */
function firstShown(processes) {
  let below = 0; // the depth of the last row that is shown, going upwards
  const shown = processes.toReversed().filter((process) => {
    const isShown = process.page || hasFailed(process) || process.depth < below;
    if (isShown) below = process.depth;
    return isShown;
  });
  return processes.length <= FIRST_PROCESSES ? processes : shown.reverse();
}

/**
 * Draws the diagnoses and the processes. Returns the chosen process, and its data.
 * @param {JobData} data @returns {[PageData, JobProcess]}
 */
function drawJob(data) {
  const { job, diagnoses, others } = data;
  [job, diagnoses].forEach(defuse);
  const processes = job.processes.map((process, index) => ({
    ...process,
    page: process.in_detail ? data : others?.[index],
    address: `#process=${index}`,
  }));
  const asked = `#process=${new URLSearchParams(location.hash.slice(1)).get("process")}`;
  const chosen =
    processes.find(({ page, address }) => page && address === asked) ??
    processes.filter(({ in_detail }) => in_detail)[0];
  const span = processes.reduce((end, p) => Math.max(end, p.start_s + p.duration_s), 0.001);
  for (const { headline, kind, text, evidence } of diagnoses) {
    const lines = evidence.map((line) => element("code", "faint", line));
    byId("diagnoses").append(
      element(
        "section",
        "alarm",
        element("h2", "", headline),
        `${kind.replaceAll("-", " ")}: ${text}`,
        ...lines,
      ),
    );
  }
  byId("job").append(
    ...job.unreadable.map((why) => note(`Left out: ${why}.`)),
    table(
      "Processes",
      ["Process", `0 to ${show.time(span)}`, "Time", "CPU", "Memory", "Ending"],
      others ? processes : [],
      (process) => processCells(process, process.page ? process.address : "", span),
      {
        remark: "Choose a traced one to see it below",
        first: firstShown(processes),
        columns: ["process", "lifetime wide", ...Array(3).fill("number wide"), "ending"],
        isCurrent: (process) => process === chosen,
      },
    ),
  );
  return [chosen.page ?? data, chosen];
}
