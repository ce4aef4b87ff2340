/* The page of one trace: its filters, and its tables of the user's code and of methods. */
/* exported TracePage */
"use strict";

/**
 * @typedef {object} Filter the view's choice of rows, checked against the trace
 * @property {string} choice a button of the metric switch
 * @property {Metric} metric
 * @property {number} thread its id, or -1 for all
 * @property {[number, number] | null} range the first slice, and the one after the last
 * @property {(slice: number) => boolean} covers
 * @property {(series: Series, slice: number) => boolean} admits by thread and range alone
 */

const FIRST_PLACES = 5;
const FIRST_METHODS = 15;
const STALLED_BELOW = 0.1; // cores

/** @type {Record<string, string>} */
const SOURCES = {
  alloc: "An estimate, from the runtime's samples of about one allocation in 100 KB.",
  lock: "The time that threads waited for locks, from an event for each wait.",
  exception: "Each exception, where it was first thrown.",
  await: "The time that async methods were suspended, under those that awaited them.",
  heap: "The live objects of a heap snapshot, under the roots and objects that hold them.",
};

class TracePage {
  /** @param {PageData} data @param {JobProcess} process */
  constructor(data, process) {
    [data.report, data.frames, data.lines, data.series].forEach(defuse);
    this.data = data;
    this.profile = new Profile(data);
    this.kinds = new Set(this.profile.frames.map(({ kind }) => kind));
    this.choices = this.listChoices();
    this.timeline = new Timeline(this.profile, data, (changes) => this.address.change(changes));
    const { trigger, threads, cpu } = data.report;
    const first = { metric: this.firstChoice(), ...(trigger && around(trigger.from_s)) };
    /** @type {Address} */
    this.address = new Address(first, (view) => this.draw(view));
    /** @type {Explorer} */
    this.explorer = new Explorer(this);
    /** The range for which the threads were last listed. */
    this.listed = "";
    this.findings = new Findings(data, this.explorer);
    /** The name of each thread, by its id. @type {Map<number, string | null>} */
    this.threads = new Map(data.series.map(({ thread }) => [thread, null]));
    for (const { id, name } of [...(cpu?.threads ?? []), ...threads]) this.threads.set(id, name);
    byId("filters").hidden = byId("flame-section").hidden = !data.samples.length;
    byId("package-key").hidden = !this.kinds.has("package") && !this.kinds.has("generated");
    drawHeader(data, process);
    this.timeline
      .secondsOf(null)
      .forEach((time, i) => (input(["from", "to"][i]).placeholder = time.toFixed(3)));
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
    const { asked, report } = this.data;
    if (asked === "samples" && report.heap) return "heap";
    const work = this.timeline.work();
    const end = work.slice(Math.floor((2 * work.length) / 3));
    const isStalled = sum(end) < STALLED_BELOW * end.length;
    const wanted = asked === "wall" || (asked === "samples" && isStalled) ? "all" : asked;
    const best = [wanted, "cpu", "running", ...this.choices];
    return best.find((choice) => this.choices.includes(choice)) ?? "all";
  }

  /** The busiest in the range first: by CPU time if it is known, and otherwise by samples.
   * @param {Filter} filter */
  listThreads({ range, covers }) {
    if (this.listed === `${range}`) return;
    this.listed = `${range}`;
    const { cpu, pid } = this.data.report;
    const metric = cpu ? "cpu" : this.data.wall_metric;
    const [all, ran] = [null, "waiting"].map((but) =>
      this.profile.tally((s, slice) =>
        s.metric === metric && s.label !== but && covers(slice) ? s.thread : null,
      ),
    );
    const work = new Map([...this.threads.keys()].map((id) => [id, ran.get(id) ?? 0]));
    byId("thread").replaceChildren(new Option(`All threads (${work.size})`, ""));
    for (const [id, weight] of largestFirst(work)) {
      const name = id === pid ? "main" : this.threads.get(id);
      const load = cpu
        ? show.weight(weight, "cpu")
        : `${show.share(weight, all.get(id) ?? 0)} running`;
      byId("thread").append(
        new Option(`Thread ${id}${name ? ` (${name})` : ""}, ${load}`, `${id}`),
      );
    }
  }

  listen() {
    const { change } = this.address;
    const [thread, from, to, idle] = ["thread", "from", "to", "idle"].map(input);
    onPress("state", (metric) => change({ metric, label: "" }));
    thread.onchange = () => change({ thread: thread.value });
    idle.onchange = () => change({ idle: idle.checked ? "1" : "" });
    byId("label").onclick = () => change({ label: "" });
    // A time applies as it is typed. On leaving the field, it would redraw what is being clicked.
    for (const [field, other] of [
      [from, to],
      [to, from],
    ]) {
      /** What the other end was when the typing began. @type {string | null} */
      let kept = null;
      field.onblur = () => (kept = null);
      field.oninput = () => {
        const isSmall = kept !== null;
        const times = { [field.id]: field.value, [other.id]: (kept ??= other.value) };
        if (times.to && Number(times.from) >= Number(times.to)) times[other.id] = "";
        change(times, isSmall);
      };
    }
  }

  /** @param {View} view @returns {Filter} */
  filterOf(view) {
    const choice = this.choices.includes(view.metric) ? view.metric : this.address.first.metric;
    const thread = view.thread && this.threads.has(Number(view.thread)) ? Number(view.thread) : -1;
    const range = this.timeline.rangeOf(view);
    /** @param {number} slice */
    const covers = (slice) => !range || (slice >= range[0] && slice < range[1]);
    /** @type {Filter["admits"]} */
    const admits = (series, slice) => (thread < 0 || series.thread === thread) && covers(slice);
    return { choice, metric: this.metricOf(choice), thread, range, covers, admits };
  }

  /** What is set aside unless it is asked for, if anything. @param {Filter} filter */
  asideOf({ choice, thread }) {
    if (thread >= 0) return "";
    if (choice === "cpu") return this.kinds.has("tracing") ? "Tracing's own threads" : "";
    const hasOwn = this.kinds.has("own") || this.kinds.has("generated");
    return hasOwn && (choice === "all" || choice === "await") ? "Idle waits" : "";
  }

  /** All that the view lets through, and the part of it that ran.
   * @param {View} view @returns {Rule[]} */
  rulesFor(view) {
    const filter = this.filterOf(view);
    const hides = !view.idle && this.asideOf(filter);
    const { profile } = this;
    /** @type {Rule} */
    const counts = (series, node, slice) => {
      if (series.metric !== filter.metric || !filter.admits(series, slice)) return 0;
      if (view.label) return Number(series.label === view.label);
      if (filter.choice === "cpu") return Number(!hides || !profile.isTracing(node));
      if (series.label !== "waiting" && filter.choice !== "await") return 1;
      const isIdle = !profile.lead[node] || profile.idle.has(node);
      return Number(filter.choice !== "running" && !(hides && isIdle));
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
    const { sums, matches } = this.explorer.draw(view, {
      metric,
      paint: (box, [all, ran]) =>
        box.style.setProperty("--ran", choice === "all" ? `${ran / all}` : "1"),
      describe: ([all, ran]) =>
        show.weight(all, metric) +
        (choice === "all" ? `; ${show.share(ran, all)} of it running` : ""),
    });
    this.drawFilters(view, filter);
    this.timeline.draw(filter);
    if (metric === "heap") {
      drawHeap(this.data.report.heap, this.explorer);
    } else {
      this.drawPlaces(view, filter, sums);
      this.drawMethods(view, filter, sums, matches);
    }
    this.findings.draw(filter, this.timeline.secondsOf(filter.range));
  }

  /** @param {View} view */
  otherViews(view) {
    const unfiltered = { label: "", thread: "", from: "", to: "", idle: "1" };
    return [{ label: "" }, unfiltered].flatMap((filters) =>
      [this.filterOf(view).choice, ...this.choices].map((metric) => {
        const name = byId("state").querySelector(`[value=${metric}]`)?.textContent?.trim();
        const rest = filters === unfiltered ? ", without filters" : "";
        return { name: `under ${name}${rest}`, changes: { ...filters, metric, skip: "" } };
      }),
    );
  }

  /** @param {View} view @param {Filter} filter */
  drawFilters(view, filter) {
    const { cpu, sample_interval_s } = this.data.report;
    const { choice, thread, range } = filter;
    const whole = range || thread >= 0 ? "In the whole trace: " : "";
    const pace = sample_interval_s ? `, taken every ${show.time(sample_interval_s)}` : "";
    const source =
      SOURCES[choice] ?? `From the runtime's samples${pace}, which favour safe points.`;
    press("state", choice);
    this.listThreads(filter);
    fill("thread", thread < 0 ? "" : String(thread));
    fill("from", view.from);
    fill("to", view.to);
    input("idle").checked = Boolean(view.idle);
    byId("idle-choice").hidden = !this.asideOf(filter);
    byId("aside").textContent = this.asideOf(filter);
    byId("label").hidden = !view.label;
    byId("label").textContent = `Only ${show.clipped(view.label)} ✕`;
    byId("source").hidden = !this.choices.length;
    byId("source").textContent = choice === "cpu" ? whole + cpu?.description : source;
    byId("native-key").hidden = choice !== "cpu" || !cpu || cpu.source === "estimate";
    byId("waiting-key").hidden = choice !== "all";
  }

  /** @param {View} view @param {Filter} filter @param {Sums} sums */
  drawPlaces(view, { metric, choice }, sums) {
    const { profile } = this;
    // The runtime's samples stop at safe points, so of theirs only a call or a wait has a sure line.
    const isExact =
      choice === "cpu"
        ? (this.data.report.cpu?.source ?? "estimate") !== "estimate"
        : choice in SOURCES;
    const places = profile.places(
      sums.self.entries(),
      (node) => isExact || profile.callee[node] > 0 || !sums.selves[1][node],
    );
    /** @param {typeof places[0]} place */
    const cells = ({ call, weight, callees }) => {
      const [[callee, part] = ["", 0]] = largestFirst(callees);
      const asides = [
        2 * part > weight ? ` ${part < 0.9 * weight ? "mostly " : ""}in ${callee}` : "",
        profile.frames[call[0]].kind === "own" ? "" : " (generated; what it calls may be inlined)",
      ];
      const aside = element("small", "faint", ...asides);
      const name = element("span", "", this.explorer.methodButton(call, "places"), aside);
      return [bar(weight, sums.weight, metric), name];
    };
    byId("places").replaceChildren(
      table("Your code", ["Share", "Place"], places, cells, {
        remark: "Each with the framework's and packages' code that it calls",
        first: places.slice(0, FIRST_PLACES),
        isCurrent: ({ call }) => profile.frames[call[0]].name === view.method,
      }),
    );
  }

  /** @param {View} view @param {Filter} filter @param {Sums} sums @param {boolean[] | null} matches */
  drawMethods(view, { metric, choice }, sums, matches) {
    const { frames } = this.profile;
    /** @param {Method} method */
    const rank = (method) => (view.order === "total" ? method.totals[0] : method.self);
    const methods = sums
      .methods()
      .filter(({ frame, totals }) => totals[0] && (!view.search || !matches || matches[frame]))
      .sort((a, b) => rank(b) - rank(a) || b.totals[0] - a.totals[0]);
    const orders = ["Self", "Total"].map((name) => {
      const order = name.toLowerCase();
      const made = button(order, () => this.address.change({ order }), name);
      return Object.assign(made, { value: order, ariaPressed: String(order === view.order) });
    });
    /** @param {Method} method */
    const cells = ({ frame, self, totals: [total, ran] }) => [
      bar(self, sums.weight, metric),
      bar(total, sums.weight, metric),
      show.share(ran, total),
      this.explorer.methodButton([frame, 0], "Methods"),
      frames[frame].module,
    ];
    byId("methods").replaceChildren(
      table("Methods", [...orders, "Running", "Method", "Module"], methods, cells, {
        remark: "Self is in the method itself; total includes what it calls",
        first: methods.slice(0, FIRST_METHODS),
        columns: [
          "number",
          "number",
          choice === "all" ? "number wide faint" : "unused",
          "",
          "module wide faint",
        ],
        isCurrent: ({ frame }) => frames[frame].name === view.method,
      }),
    );
  }
}
