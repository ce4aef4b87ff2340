/* The parts of the page that no filter changes. */
/* exported drawDiagnoses, drawHeader, drawThreads, PRUNED_NOTE */
"use strict";

const PRUNED_NOTE =
  "To keep this page small, the rarest call paths show as [rarer calls], so their methods " +
  "count too low here. The text report has the exact figures.";

/** @param {PageData} data */
function drawHeader({ report, pruned, version }) {
  const started = report.started_at?.replace("T", " ").replace(/\..*/, " UTC");
  const facts = [report.runtime && `.NET ${report.runtime}`, report.platform, `pid ${report.pid}`];
  const notes = report.status === "complete" ? [...report.notes] : [report.ending, ...report.notes];
  if (pruned) notes.push(PRUNED_NOTE);
  if (report.trigger) notes.unshift(`Saved because ${report.trigger.what}. The page opens there.`);
  document.title = `${report.name} · ntrace report`;
  byId("title").textContent = report.name;
  byId("status").textContent = report.status;
  byId("status").classList.add(report.status);
  byId("facts").textContent = [...facts, started].filter(Boolean).join(" · ");
  byId("command").textContent = report.command;
  byId("notes").append(...notes.map((note) => element("p", "note", note)));
  byId("footer").textContent = `Made from ${report.path} by ntrace ${version}`;
}

/** @param {PageData} data */
function drawDiagnoses({ diagnoses = [] }) {
  defuse(diagnoses);
  for (const { headline, text, evidence } of diagnoses) {
    const lines = evidence.map((line) => element("code", "faint", line));
    byId("diagnoses").append(
      element("section", "alarm", element("h2", "", headline), element("div", "", text), ...lines),
    );
  }
}

/** @param {PageData} data @param {Explorer} explorer */
function drawThreads(data, explorer) {
  const { frames } = explorer.profile;
  byId("threads-section").hidden = !data.groups.length;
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
        element("div", "", explorer.methodButton(frame), element("span", "faint", frame.module)),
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
