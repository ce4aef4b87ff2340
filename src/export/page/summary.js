/* The parts of the page that no filter changes. */
/* exported drawDiagnoses, drawHeader, drawThreads, drawFindings, methodButton */
"use strict";

const MOST_ROWS = 10;

/** @param {{count: number}[]} rows */
const sumCounts = (rows) => rows.reduce((sum, row) => sum + row.count, 0);

/** @param {{still_waiting: number}} waits */
const stillWaiting = ({ still_waiting }) =>
  still_waiting ? `, ${show.count(still_waiting)} still waiting` : "";

/** @param {TraceReport} report @returns {[string, string, string][]} name, value and detail */
function tiles(report) {
  const { gc, contention, samples, threads, exceptions } = report;
  const span = report.to_s - report.from_s;
  const whole = span >= report.duration_s;
  const allocated = report.allocations.reduce((sum, row) => sum + row.bytes, 0);
  const paused = `${show.time(gc.pause_ms / 1000)} paused, ${show.share(gc.pause_ms / 1000, span)}`;
  const left = threads.filter((thread) => thread.at_end).length;
  const part = whole ? show.many(report.events, "event") : `of ${show.time(report.duration_s)}`;
  const types = exceptions.length ? show.many(exceptions.length, "type") : "none recorded";
  /** @type {[string, string, string][]} */
  const all = [
    ["Duration", show.time(span), part],
    ["Samples", show.count(samples), `${show.share(report.running_samples, samples)} running`],
    ["Threads", show.count(threads.length), `${show.count(left)} at the end`],
    ["Collections", show.count(gc.count), gc.count ? paused : "none recorded"],
    [
      "Exceptions",
      show.count(sumCounts(exceptions)),
      report.end_missing ? `${types}; a fatal one may be missing` : types,
    ],
  ];
  if (report.cpu) {
    const { total_s, source } = report.cpu;
    const cores = `${show.number(total_s / (span || 1))} cores${source === "estimate" ? "; placed by estimate" : ""}`;
    all.splice(1, 0, ["CPU time", show.time(total_s), cores]);
  }
  if (contention.count) {
    const waited = show.time(contention.wait_ms / 1000) + stillWaiting(contention);
    all.push(["Lock waits", show.count(contention.count), waited]);
  }
  if (allocated) all.push(["Allocated", show.size(allocated), `${show.size(allocated / span)}/s`]);
  return all;
}

/** @param {PageData} data */
function drawHeader({ report, pruned, version }) {
  const started = report.started_at?.replace("T", " ").replace(/\..*/, " UTC");
  const facts = [report.runtime && `.NET ${report.runtime}`, report.platform, `pid ${report.pid}`];
  const notes = report.status === "complete" ? [...report.notes] : [report.ending, ...report.notes];
  if (pruned) {
    notes.push(
      "To keep this page small, the rarest call paths show as [rarer calls], so their methods " +
        "count too low here. `ntrace report` has the exact figures.",
    );
  }
  document.title = `${report.name} · ntrace report`;
  byId("title").textContent = report.name;
  byId("status").textContent = report.status;
  byId("status").classList.add(report.status);
  byId("facts").textContent = [...facts, started].filter(Boolean).join(" · ");
  byId("command").textContent = report.command;
  byId("notes").append(...notes.map((note) => element("p", "note", note)));
  for (const [name, value, detail] of tiles(report)) {
    const values = [element("dd", "value", value), element("dd", "faint", detail)];
    byId("tiles").append(element("div", "", element("dt", "faint", name), ...values));
  }
  byId("footer").textContent = `Made from ${report.path} by ntrace ${version}`;
}

/** @param {PageData} data */
function drawDiagnoses({ diagnoses = [] }) {
  defuse(diagnoses);
  for (const { headline, text, evidence } of diagnoses) {
    const lines = evidence.map((line) => element("code", "faint", line));
    byId("diagnoses").append(
      element("section", "", element("h2", "", headline), element("div", "", text), ...lines),
    );
  }
}

/** A method's name, which searches for it. @param {Profile["frames"][0]} frame */
function methodButton({ name, short, kind }) {
  const button = element("button", "", element("code", kind, short));
  button.title = name;
  button.onclick = () => {
    const search = /** @type {HTMLInputElement} */ (byId("search"));
    search.value = search.value === short ? "" : short;
    search.dispatchEvent(new Event("input"));
    byId("flame-section").scrollIntoView({ block: "nearest" });
  };
  return button;
}

/** @param {Profile} profile */
function drawThreads({ data, frames }) {
  // Of a run that was cut off, the first question is where it was.
  if (data.report.status === "recovered") byId("filters").before(byId("threads-section"));
  data.groups.forEach(
    ({ threads, running, unchanged_s, stack, cause, waits_in, anchor }, index) => {
      const ids = threads.map((id) => (id === data.report.pid ? `${id} (main)` : id));
      const since = running || !unchanged_s ? "" : ` for ${show.time(unchanged_s)}`;
      const calls = stack.map((frame) => frames[frame]);
      const state = [running ? "running" : `waiting${since}`, cause].filter(Boolean).join(", ");
      const callee = waits_in < anchor ? `in ${calls[waits_in].short}` : "";
      const summary = element(
        "summary",
        "",
        element("b", "", threads.length > 1 ? `${threads.length} threads` : `Thread ${ids[0]}`),
        element("span", running ? "pill running" : "pill", state),
        element("code", "", calls[anchor].short),
        element("code", "faint", callee),
      );
      const lines = calls.map((frame) =>
        element("div", "", methodButton(frame), element("span", "faint", frame.module)),
      );
      const group = element("details", "", summary, element("div", "stack", ...lines));
      if (threads.length > 1) group.append(element("small", "stack faint", ids.join(", ")));
      group.open = index < 4 && calls.length <= 30;
      byId("threads").append(group);
    },
  );
  for (const { text, flags } of data.report.hints) {
    byId("hints").append(element("p", "note", `${text} `, element("code", "", flags ?? "")));
  }
}

/**
 * Adds a table, unless it has no rows. Its first `numbers` columns are numbers.
 * @param {string} title @param {number} numbers @param {string[]} headings @param {string[][]} rows
 */
function addFinding(title, numbers, headings, rows) {
  if (!rows.length) return;
  /** @param {"th" | "td"} tag @param {string[]} texts */
  const row = (tag, texts) => {
    const cells = texts.map((text, i) => element(tag, i < numbers ? "number" : "", text));
    return element("tr", "", ...cells);
  };
  const body = element("tbody", "", ...rows.slice(0, MOST_ROWS).map((texts) => row("td", texts)));
  const table = element("table", "", element("thead", "", row("th", headings)), body);
  const section = element("section", "", element("h2", "heading", title), table);
  if (rows.length > MOST_ROWS) {
    const more = element("button", "more", `Show all ${show.count(rows.length)}`);
    more.onclick = () => {
      rows.slice(MOST_ROWS).forEach((texts) => body.append(row("td", texts)));
      more.remove();
    };
    section.append(more);
  }
  byId("findings").append(section);
}

/** @param {Profile} profile */
function drawFindings({ data, frames }) {
  const { gc, exceptions, contention, awaits, allocations, counters, tests } = data.report;
  const shorts = new Map(frames.map(({ name, short }) => [name, short]));
  /** @param {string | null} name */
  const short = (name) => shorts.get(name ?? "") ?? "";
  const collections = [
    ...[...gc.generations, gc.induced].map(show.count),
    show.time(gc.max_pause_ms / 1000),
    show.size(gc.peak_heap_bytes),
  ];
  /** @param {TestRun[]} runs */
  const testRows = (runs = []) => runs.map(({ duration_s, name }) => [show.time(duration_s), name]);
  addFinding("Tests running at the end", 1, ["For", "Test"], testRows(tests?.running));
  addFinding("Slowest tests", 1, ["Time", "Test"], testRows(tests?.slowest));
  addFinding(
    "Awaits pending at the end",
    2,
    ["Pending", "Longest", "Method"],
    (awaits?.methods ?? []).map(({ pending, longest_s, method }) => [
      show.count(pending),
      show.time(longest_s),
      short(method),
    ]),
  );
  addFinding(
    "Exceptions",
    1,
    ["Count", "Type, and the first one's message and place"],
    exceptions.map(({ count, type, message, thrown_in }) => [
      show.count(count),
      [type, message, thrown_in && `in ${short(thrown_in)}`]
        .filter(Boolean)
        .map((text) => show.clipped(text ?? ""))
        .join("\n"),
    ]),
  );
  addFinding(
    "Garbage collections",
    6,
    ["Gen 0", "Gen 1", "Gen 2", "Induced", "Longest", "Peak heap"],
    gc.count ? [collections] : [],
  );
  addFinding(
    "Lock contention",
    2,
    ["Waited", "Times", "Method"],
    contention.sites.map((s) => [
      show.time(s.wait_ms / 1000),
      show.count(s.count),
      short(s.method) + stillWaiting(s),
    ]),
  );
  addFinding(
    "Allocations, sampled",
    1,
    ["Size", "Type"],
    allocations.map((row) => [show.size(row.bytes), row.type]),
  );
  addFinding(
    "Counters",
    3,
    ["Mean", "Highest", "Last", "Counter"],
    counters.map(({ mean, max, last, name, unit }) => [
      ...[mean, max, last].map(show.number),
      unit ? `${name} (${unit})` : name,
    ]),
  );
}
