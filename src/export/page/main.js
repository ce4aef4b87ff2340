/* The filters, the method table, and the redrawing of whatever they change. */
"use strict";

/**
 * @typedef {object} Display
 * @property {string} search
 * @property {number[]} zoom the frames from the root to the box that fills the flame graph
 * @property {string} direction "down" or "up"
 * @property {string} order "self" or "total"
 * @property {number} rows of the method table
 *
 * @typedef {Filter & Display} View
 */

const FIRST_METHODS = 15;

class Page {
  /** @param {PageData} data */
  constructor(data) {
    defuse(data.report);
    defuse(data.frames);
    this.data = data;
    this.profile = new Profile(data);
    this.initial = {
      state: this.firstState(),
      thread: -1,
      range: /** @type {Filter["range"]} */ (null),
      search: "",
      zoom: /** @type {number[]} */ ([]),
    };
    /** @type {View} */
    this.view = { ...this.initial, direction: "down", order: "self", rows: FIRST_METHODS };
    this.sums = new Sums(this.profile, this.view);
    this.timeline = new Timeline(data, (range) => this.change({ range }));
    this.flame = new Flame(this.profile, (zoom) => this.change({ zoom }));
    this.inputs = {
      thread: /** @type {HTMLSelectElement} */ (byId("thread")),
      from: /** @type {HTMLInputElement} */ (byId("from")),
      to: /** @type {HTMLInputElement} */ (byId("to")),
      search: /** @type {HTMLInputElement} */ (byId("search")),
      skip: /** @type {HTMLInputElement} */ (byId("skip")),
    };
    for (const id of ["filters", "flame-section", "methods-section", "threads-section"]) {
      byId(id).hidden = !data.samples.length;
    }
    if (!data.report.cpu?.total_s) byId("cpu").remove();
    drawHeader(data);
    drawThreads(this.profile);
    drawFindings(this.profile);
    this.listThreads();
    this.listen();
    this.draw();
  }

  /** Where hardly anything ran, as in a hang, the waiting is the story. */
  firstState() {
    const { running_samples, samples, threads, cpu, from_s, to_s, status } = this.data.report;
    const ticks = threads.reduce((most, thread) => Math.max(most, thread.samples), 0);
    const busy = (cpu?.total_s ?? 0) > (status === "complete" ? 0.1 : 0.5) * (to_s - from_s);
    if (this.data.asked === "wall") return "all";
    if (this.data.asked === "cpu" || busy || (cpu?.total_s && !samples)) return "cpu";
    return running_samples > 0.1 * ticks ? "running" : "all";
  }

  describeSource() {
    const { cpu, sample_interval_s } = this.data.report;
    const pace = sample_interval_s ? `, taken every ${show.time(sample_interval_s)}` : "";
    if (this.view.state === "cpu") return cpu?.description ?? "";
    return this.data.samples.length
      ? `From the runtime's samples${pace}, which favour safe points.`
      : "";
  }

  /** The busiest first: by CPU time if it is known, and otherwise by samples in managed code. */
  listThreads() {
    const { threads, cpu, pid } = this.data.report;
    const used = new Map(cpu?.threads.map((thread) => [thread.id, thread.cpu_s]));
    const sampled = new Map(threads.map((thread) => [thread.id, thread]));
    const all = [...threads, ...(cpu?.threads.filter(({ id }) => !sampled.has(id)) ?? [])];
    /** @param {{id: number}} thread */
    const work = ({ id }) => (cpu ? used.get(id) : sampled.get(id)?.running_samples) ?? 0;
    this.inputs.thread.add(new Option(`All threads (${all.length})`, "-1"));
    for (const thread of all.sort((a, b) => work(b) - work(a))) {
      const { id, name } = thread;
      const title = `Thread ${id}${id === pid ? " (main)" : name ? ` (${name})` : ""}`;
      const load = cpu
        ? `${show.time(work(thread))} of CPU`
        : `${show.share(work(thread), sampled.get(id)?.samples ?? 0)} running`;
      this.inputs.thread.add(new Option(`${title}, ${load}`, String(id)));
    }
  }

  listen() {
    const { thread, from, to, search, skip } = this.inputs;
    onPress("state", (state) => this.change({ state }));
    onPress("direction", (direction) => this.change({ direction, zoom: [] }));
    onPress("order", (order) => this.change({ order }));
    thread.onchange = () => this.change({ thread: Number(thread.value) });
    search.oninput = () => this.change({ search: search.value });
    from.onchange = to.onchange = () =>
      this.timeline.selectSeconds(Number(from.value), to.value ? Number(to.value) : Infinity);
    skip.onchange = () => {
      this.profile = new Profile(this.data);
      if (skip.checked) this.profile = this.profile.withoutFrameworkCallers();
      this.change({ state: this.view.state, zoom: [] });
    };
    byId("reset").onclick = () => this.change(this.initial);
    byId("more").onclick = () => this.change({ rows: this.view.rows * 4 });
    addEventListener("resize", () => this.draw());
    addEventListener("keydown", (event) => {
      if (event.target === search) return;
      if (event.key === "Escape") this.change({ zoom: [] });
      if (event.key === "/") {
        event.preventDefault();
        search.select();
      }
    });
  }

  /** @param {Partial<View>} changes */
  change(changes) {
    Object.assign(this.view, changes);
    if (["state", "thread", "range"].some((filter) => filter in changes)) {
      this.sums = new Sums(this.profile, this.view);
    }
    this.draw();
  }

  draw() {
    const { view, sums } = this;
    const matches = this.profile.search(view.search);
    this.drawFilters(matches);
    this.timeline.draw(view);
    this.flame.draw(
      view.direction === "up" ? sums.bottomUp() : sums.topDown(),
      view.zoom,
      matches,
      sums.metric,
    );
    this.drawMethods(matches);
  }

  /** @param {boolean[] | null} matches */
  drawFilters(matches) {
    const { view, sums, inputs } = this;
    const { from_s, to_s } = this.data.report;
    const seconds = view.range?.map((slice) => this.timeline.seconds(slice)) ?? [from_s, to_s];
    press("state", view.state);
    byId("source").textContent = this.describeSource();
    byId("native-key").hidden = view.state !== "cpu" || this.data.report.cpu?.source !== "kernel";
    byId("waiting-key").hidden = view.state === "cpu";
    press("direction", view.direction);
    press("order", view.order);
    inputs.thread.value = String(view.thread);
    inputs.from.value = seconds[0].toFixed(3);
    inputs.to.value = seconds[1].toFixed(3);
    if (inputs.search.value !== view.search) inputs.search.value = view.search;
    const found = matches ? sums.weightWith(matches) : 0;
    const share = found
      ? `${show.share(found, sums.weight)} of ${show.whole(sums.metric)}`
      : "No match";
    byId("matches").textContent = matches ? share : "";
  }

  /** @param {boolean[] | null} matches */
  drawMethods(matches) {
    const { view, sums } = this;
    const key = view.order === "self" ? "self" : "total";
    const methods = sums.methods
      .filter((method) => method.total && (!matches || matches[method.frame]))
      .sort((a, b) => b[key] - a[key] || b.total - a.total);
    /** @param {number} weight */
    const bar = (weight) => {
      const cell = element("td", "number bar", show.part(weight, sums.weight, sums.metric));
      cell.style.setProperty("--share", `${(100 * weight) / sums.weight}%`);
      cell.title = show.weight(weight, sums.metric);
      return cell;
    };
    const rows = methods.slice(0, view.rows).map(({ frame, self, total, running }) => {
      const method = this.profile.frames[frame];
      const cells = [
        element("td", "number faint", show.share(running, total)),
        element("td", "", methodButton(method)),
        element("td", "module", method.module),
      ];
      return element("tr", "", bar(self), bar(total), ...cells);
    });
    byId("methods").classList.toggle("running-only", view.state !== "all");
    byId("method-rows").replaceChildren(...rows);
    byId("more").hidden = methods.length <= view.rows;
    byId("more").textContent = `Show more of the ${show.count(methods.length)}`;
  }
}

function followTheme() {
  const classes = document.documentElement.classList;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => classes.toggle("dark", prefersDark.matches);
  classes.toggle("dark", prefersDark.matches);
  byId("theme").onclick = () => classes.toggle("dark");
}

followTheme();
const pageData = JSON.parse(byId("data").textContent ?? "");
drawDiagnoses(pageData);
new Page(chooseProcess(pageData));
