/* The head of the page, and the threads at the end of the trace. */
/* exported drawHead, drawHeader, drawThreads */
"use strict";

const PRUNED_NOTE =
  "To keep this page small, the rarest call paths show as [rarer calls], so their methods " +
  "count too low here. The text report has the exact figures.";

/** @param {Stacks} data @param {string} title @param {string} facts @param {string[]} notes */
function drawHead({ pruned, version }, title, facts, notes) {
  byId("title").textContent = title;
  byId("facts").textContent = facts;
  byId("notes").append(...[...notes, ...(pruned ? [PRUNED_NOTE] : [])].map((text) => note(text)));
  byId("footer").textContent = `Made by ntrace ${version}`;
}

/** @param {PageData} data @param {JobProcess} process */
function drawHeader(data, process) {
  const { name, runtime, platform, pid, started_at, status, ending, trigger, ...report } =
    data.report;
  const started = started_at?.replace("T", " ").replace(/\..*/, " UTC");
  const facts = [runtime && `.NET ${runtime}`, platform, `pid ${pid}`, started];
  const notes = status === "complete" ? [...report.notes] : [ending, ...report.notes];
  if (trigger) notes.unshift(`Saved because ${trigger.what}. The page opens there.`);
  drawHead(data, name, facts.filter(Boolean).join(" · "), notes);
  document.title = `${name} · ntrace report`;
  byId("title").after(
    hasFailed(process) ? element("span", "pill failed", process.trouble ?? process.ending) : "",
    element("span", `pill ${status}`, `trace ${status}`),
  );
  byId("command").textContent = report.command;
  byId("footer").append(` from ${report.path}`);
  // Of a run that was cut off, the first question is where it was.
  if (status === "recovered") byId("filters").before(byId("threads-section"));
  if (report.inspection) {
    byId("inspection").hidden = false;
    byId("inspected").textContent = `read from memory at ${show.time(report.inspection.time_s)}`;
    byId("chains").textContent = report.inspection.text.join("\n");
  }
  for (const { text, flags } of report.hints) {
    byId("hints").append(note(`${text} `, element("code", "", flags ?? "")));
  }
}

/** @param {PageData} data @param {Explorer} explorer @param {number} thread -1 for all */
function drawThreads({ groups, report }, explorer, thread) {
  const { profile } = explorer.page;
  const { frames } = profile;
  const chosen = groups.filter(({ threads }) => thread < 0 || threads.includes(thread));
  const cards = chosen.map(
    ({ running, unchanged_s, stack, cause, waits_in, anchor, threads }, i) => {
      const ids = (thread < 0 ? threads : [thread]).map((id) =>
        id === report.pid ? `${id} (main)` : id,
      );
      const since = running || !unchanged_s ? "" : ` for ${show.time(unchanged_s)}`;
      const state = [running ? "running" : `waiting${since}`, cause].filter(Boolean).join(", ");
      const summary = element(
        "summary",
        "",
        element("b", "", ids.length > 1 ? `${ids.length} threads` : `Thread ${ids[0]}`),
        element("span", running ? "pill running" : "pill", state),
        element("code", "", profile.describe(stack[anchor])),
        element("code", "faint", waits_in < anchor ? `in ${frames[stack[waits_in][0]].short}` : ""),
      );
      const lines = stack.map((call) => {
        const method = explorer.methodButton(call, "stack");
        return element("div", "", method, " ", element("small", "faint", frames[call[0]].module));
      });
      const card = element("details", "", summary, element("div", "stack arrows", ...lines));
      if (ids.length > 1) card.append(element("small", "stack faint", ids.join(", ")));
      card.open = i < 4 && stack.length <= 30;
      return card;
    },
  );
  byId("threads-section").hidden = !groups.length;
  byId("threads").replaceChildren(
    ...(cards.length ? cards : [`Thread ${thread} was not seen then.`]),
  );
}
