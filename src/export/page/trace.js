/* The page of one trace: its filters and its table of methods. */
/* exported TracePage */
"use strict";

/**
 * @typedef {object} Filter the view's choice of rows, checked against the trace
 * @property {string} choice a button of the metric switch
 * @property {Metric} metric
 * @property {number} thread its id, or -1 for all
 * @property {[number, number] | null} range the first slice, and the one after the last
 * @property {(series: Series, slice: number) => boolean} admits by thread and range alone
 */

const FIRST_METHODS = 15;
const STALLED_BELOW = 0.1; // cores

/** @type {Record<string, string>} */
const SOURCES = {
  alloc: "An estimate, from the runtime's samples of about one allocation in 100 KB.",
  lock: "The time that threads waited for locks, from an event for each wait.",
  exception: "Each exception, where it was first thrown.",
  await: "The time that async methods were suspended, under those that awaited them.",
};

class TracePage {
  /** @param {PageData} data */
  constructor(data) {
    [data.report, data.frames, data.series].forEach(defuse);
    this.data = data;
    this.profile = new Profile(data);
    this.choices = this.listChoices();
    this.timeline = new Timeline(this.profile, data, (changes) => this.address.change(changes));
    const first = {
      metric: this.firstChoice(),
      from: data.report.trigger?.from_s.toFixed(3) ?? "",
    };
    /** @type {Address} */
    this.address = new Address(first, (view) => this.draw(view));
    this.explorer = new Explorer(this.profile, this.address);
    this.findings = new Findings(this.profile, data, this.address.change);
    this.methodRows = FIRST_METHODS;
    for (const id of ["filters", "flame-section", "methods-section"]) {
      byId(id).hidden = !data.samples.length;
    }
    drawHeader(data);
    drawThreads(data, this.explorer);
    this.threads = this.listThreads();
    this.listen();
  }

  /** @param {string} choice @returns {Metric} */
  metricOf(choice) {
    const isWall = choice === "running" || choice === "all";
    return isWall ? this.data.wall_metric : /** @type {Metric} */ (choice);
  }

  /** Offers the metrics that the trace has. */
  listChoices() {
    const present = new Set(this.data.series.map(({ metric }) => metric));
    for (const choice of byId("state").querySelectorAll("button")) {
      if (!present.has(this.metricOf(choice.value))) choice.remove();
    }
    return [...byId("state").querySelectorAll("button")].map(({ value }) => value);
  }

  /** Where nothing ran towards the end, as in a hang, the waiting is the story. */
  firstChoice() {
    const { asked } = this.data;
    const work = this.timeline.work();
    const end = work.slice(Math.floor((2 * work.length) / 3));
    const isStalled = sum(end) < STALLED_BELOW * end.length;
    const wanted = asked === "wall" || (asked === "samples" && isStalled) ? "all" : asked;
    const best = [wanted, "cpu", "running", ...this.choices];
    return best.find((choice) => this.choices.includes(choice)) ?? "all";
  }

  /** The busiest first: by CPU time if it is known, and otherwise by samples in managed code. */
  listThreads() {
    const { threads, cpu, pid } = this.data.report;
    const used = new Map(cpu?.threads.map((thread) => [thread.id, thread.cpu_s]));
    const sampled = new Map(threads.map((thread) => [thread.id, thread]));
    const names = new Map([...(cpu?.threads ?? []), ...threads].map(({ id, name }) => [id, name]));
    const ids = [...new Set([...names.keys(), ...this.data.series.map(({ thread }) => thread)])];
    /** @param {number} id */
    const work = (id) => (cpu ? used.get(id) : sampled.get(id)?.running_samples) ?? 0;
    byId("thread").append(new Option(`All threads (${ids.length})`, ""));
    for (const id of ids.sort((a, b) => work(b) - work(a))) {
      const name = id === pid ? "main" : names.get(id);
      const load = cpu
        ? `${show.time(work(id))} of CPU`
        : `${show.share(work(id), sampled.get(id)?.samples ?? 0)} running`;
      byId("thread").append(
        new Option(`Thread ${id}${name ? ` (${name})` : ""}, ${load}`, `${id}`),
      );
    }
    return new Set(ids.map(String));
  }

  listen() {
    const { change } = this.address;
    const [thread, from, to, idle] = ["thread", "from", "to", "idle"].map(input);
    const isBackwards = () => Boolean(to.value) && Number(from.value) >= Number(to.value);
    onPress("state", (metric) => change({ metric, label: "" }));
    onPress("order", (order) => change({ order }));
    thread.onchange = () => change({ thread: thread.value });
    idle.onchange = () => change({ idle: idle.checked ? "1" : "" });
    // What was just typed stands, and the other end gives way.
    from.onchange = () => change({ from: from.value, ...(isBackwards() && { to: "" }) });
    to.onchange = () => change({ to: to.value, ...(isBackwards() && { from: "" }) });
    byId("label").onclick = () => change({ label: "" });
    byId("more").onclick = () => {
      this.methodRows *= 4;
      this.address.draw();
    };
    byId("reset").addEventListener("click", () => (this.methodRows = FIRST_METHODS), true);
  }

  /** @param {View} view @returns {Filter} */
  filterOf(view) {
    const choice = this.choices.includes(view.metric) ? view.metric : this.address.first.metric;
    const thread = this.threads.has(view.thread) ? Number(view.thread) : -1;
    const range = this.timeline.rangeOf(view);
    const [first, end] = range ?? [0, Infinity];
    /** @type {Filter["admits"]} */
    const admits = (series, slice) =>
      (thread < 0 || series.thread === thread) && slice >= first && slice < end;
    return { choice, metric: this.metricOf(choice), thread, range, admits };
  }

  /** Whether there are threads to set aside: those that wait in the framework's code alone.
   * @param {Filter} filter */
  canHideIdle({ choice, thread }) {
    return choice === "all" && thread < 0 && this.profile.hasOwn.includes(1);
  }

  /** All that the view lets through, and the part of it that ran.
   * @param {Profile} profile @param {View} view @returns {Rule[]} */
  rulesFor(profile, view) {
    const filter = this.filterOf(view);
    const hidesIdle = !view.idle && this.canHideIdle(filter);
    /** @type {Rule} */
    const counts = (series, node, slice) => {
      if (series.metric !== filter.metric || !filter.admits(series, slice)) return 0;
      if (view.label) return Number(series.label === view.label);
      if (series.label !== "waiting" || filter.choice === "await") return 1;
      return Number(filter.choice !== "running" && !(hidesIdle && !profile.hasOwn[node]));
    };
    return [
      counts,
      (series, node, slice) => (series.label === "waiting" ? 0 : counts(series, node, slice)),
    ];
  }

  /** @param {View} view */
  draw(view) {
    const filter = this.filterOf(view);
    const { metric, choice } = filter;
    const { sums, matches, found } = this.explorer.draw(view, (p) => this.rulesFor(p, view), {
      metric,
      paint: (box, [all, ran]) =>
        box.style.setProperty("--ran", choice === "all" ? `${ran / all}` : "1"),
      describe: ([all, ran]) =>
        show.weight(all, metric) +
        (choice === "all" ? `; ${show.share(ran, all)} of it running` : ""),
    });
    if (matches && !found) this.offerOtherView(view, matches);
    this.drawFilters(view, filter);
    this.timeline.draw(filter);
    this.drawMethods(view, filter, sums, matches);
    this.findings.draw(filter, this.timeline.secondsOf(filter.range));
  }

  /** @param {View} view @param {boolean[]} matches */
  offerOtherView(view, matches) {
    const unfiltered = { label: "", thread: "", from: "", to: "", idle: "1" };
    const metrics = [this.filterOf(view).choice, ...this.choices];
    const other = [{ label: "" }, unfiltered]
      .flatMap((filters) => metrics.map((metric) => ({ ...filters, metric })))
      .find((changes) => {
        const [rule] = this.rulesFor(this.profile, { ...view, ...changes });
        return new Sums(this.profile, [rule]).weightWith(matches);
      });
    if (!other) return;
    const name = byId("state").querySelector(`[value=${other.metric}]`)?.textContent?.trim();
    const text = `Found under ${name}${"thread" in other ? ", without filters" : ""}`;
    byId("matches").append(button("other view", () => this.address.change(other), text));
  }

  /** @param {View} view @param {Filter} filter */
  drawFilters(view, filter) {
    const { cpu, sample_interval_s } = this.data.report;
    const { choice, thread, range } = filter;
    const [from, to] = this.timeline.secondsOf(range);
    const pace = sample_interval_s ? `, taken every ${show.time(sample_interval_s)}` : "";
    const source =
      SOURCES[choice] ?? `From the runtime's samples${pace}, which favour safe points.`;
    press("state", choice);
    press("order", view.order);
    input("thread").value = thread < 0 ? "" : String(thread);
    input("from").value = view.from || from.toFixed(3);
    input("to").value = view.to || to.toFixed(3);
    input("idle").checked = Boolean(view.idle);
    byId("idle-choice").hidden = !this.canHideIdle(filter);
    byId("label").hidden = !view.label;
    byId("label").textContent = `Only ${show.clipped(view.label)} ✕`;
    byId("source").hidden = !this.choices.length;
    byId("source").textContent = choice === "cpu" ? (cpu?.description ?? "") : source;
    byId("native-key").hidden = choice !== "cpu" || cpu?.source !== "kernel";
    byId("waiting-key").hidden = choice !== "all";
  }

  /** @param {View} view @param {Filter} filter @param {Sums} sums @param {boolean[] | null} matches */
  drawMethods(view, { metric, choice }, sums, matches) {
    /** @param {Method} method */
    const rank = (method) => (view.order === "total" ? method.totals[0] : method.self);
    const methods = sums
      .methods()
      .filter(({ frame, totals }) => totals[0] && (!view.search || !matches || matches[frame]))
      .sort((a, b) => rank(b) - rank(a) || b.totals[0] - a.totals[0]);
    /** @param {number} weight */
    const bar = (weight) => {
      const cell = element("td", "number bar", show.part(weight, sums.weight, metric));
      cell.style.setProperty("--share", `${(100 * weight) / sums.weight}%`);
      cell.title = show.weight(weight, metric);
      return cell;
    };
    const rows = methods.slice(0, this.methodRows).map(({ frame, self, totals: [total, ran] }) => {
      const method = this.profile.frames[frame];
      const cells = [
        element("td", "number faint", show.share(ran, total)),
        element("td", "", this.explorer.methodButton(method)),
        element("td", "module", method.module),
      ];
      const row = element("tr", "", bar(self), bar(total), ...cells);
      if (method.name === view.method) row.setAttribute("aria-current", "true");
      return row;
    });
    byId("methods").classList.toggle("running-only", choice !== "all");
    byId("method-rows").replaceChildren(...rows);
    byId("more").hidden = methods.length <= this.methodRows;
    byId("more").textContent = `Show more of the ${show.count(methods.length)}`;
  }
}
