/* Activity, collections, exceptions and marks over time, and the choice of a range. */
/* exported Timeline */
"use strict";

/** As nt_moment_kind in profile/event_stats.h. */
const Moment = { collection: 0, pause: 1, exception: 2 };

const SMOOTHING_S = 0.006;
const CPU_SMOOTHING_S = 0.02;

class Timeline {
  /** @param {PageData} data @param {(range: Filter["range"]) => void} select */
  constructor(data, select) {
    this.data = data;
    this.select = select;
    this.length = Math.floor(this.slices(data.report.to_s) + 1e-6) + 1;
    this.pauses = this.moments(Moment.pause).map((ns) => ns / 1e9);
    this.collections = this.moments(Moment.collection);
    this.exceptions = this.moments(Moment.exception);
    this.cores = this.zeros();
    this.running = this.zeros();
    this.waiting = this.zeros();
    /** The filter's thread when the lanes were last drawn. */
    this.thread = NaN;
    this.drawAxis();
    this.drawMarks();
    this.listen();
  }

  /** @param {number} seconds on the trace's clock */
  slices(seconds) {
    return (seconds - this.data.report.from_s) / this.data.slice_s;
  }

  /** @param {number} slice */
  seconds(slice) {
    return Math.min(this.data.report.from_s + slice * this.data.slice_s, this.data.report.to_s);
  }

  /** @returns {number[]} */
  zeros() {
    return Array(this.length).fill(0);
  }

  /** @param {number} kind */
  moments(kind) {
    const rows = this.data.moments;
    const sums = this.zeros();
    for (let i = 0; i < rows.length; i += 4) {
      if (rows[i] === kind) sums[rows[i + 2]] += rows[i + 3];
    }
    return sums;
  }

  /**
   * The chosen thread's weight in each slice.
   * @param {Metric} metric @param {Series["label"]} label
   */
  weights(metric, label) {
    const rows = this.data.samples;
    const sums = this.zeros();
    for (let i = 0; i < rows.length; i += 4) {
      const series = this.data.series[rows[i]];
      if (series.metric !== metric || series.label !== label) continue;
      if (this.thread < 0 || series.thread === this.thread) sums[rows[i + 2]] += rows[i + 3];
    }
    return sums;
  }

  /**
   * What one thread weighs in each slice, if it is there throughout. The sampler's rate varies, but
   * each of its rounds visits every thread.
   * @param {Metric} metric
   */
  oneThread(metric) {
    if (metric !== "samples") return this.zeros().fill(this.data.slice_s * 1e6);
    const rows = this.data.samples;
    const rounds = this.zeros();
    /** @type {Map<number, number>} */
    const visits = new Map();
    for (let i = 0; i < rows.length; i += 4) {
      const series = this.data.series[rows[i]];
      if (series.metric !== metric) continue;
      const slice = rows[i + 2];
      const key = series.thread * this.length + slice;
      const seen = (visits.get(key) ?? 0) + rows[i + 3];
      visits.set(key, seen);
      rounds[slice] = Math.max(rounds[slice], seen);
    }
    return rounds;
  }

  /**
   * Turns weights into threads, or for CPU time into cores.
   * @param {Metric} metric @param {Series["label"]} label
   */
  count(metric, label) {
    const [weights, one] = [this.weights(metric, label), this.oneThread(metric)];
    // A slice of few samples, or none, would show only the sampler's luck, so its neighbours join in.
    const reach = Math.round(
      (metric === "cpu" ? CPU_SMOOTHING_S : SMOOTHING_S) / this.data.slice_s,
    );
    /** @param {number[]} values @param {number} slice */
    const around = (values, slice) =>
      values.slice(Math.max(0, slice - reach), slice + reach + 1).reduce((a, b) => a + b);
    return weights.map((_, slice) => around(weights, slice) / (around(one, slice) || 1));
  }

  /** @param {number} slice @returns {string} its distance from the left edge */
  place(slice) {
    return `${(100 * slice) / this.length}%`;
  }

  /** @param {number} seconds @returns {number} the nearest boundary between slices */
  boundary(seconds) {
    if (seconds >= this.data.report.to_s - 0.0005) return this.length;
    return Math.max(0, Math.round(this.slices(seconds)));
  }

  drawAxis() {
    const { from_s, to_s } = this.data.report;
    const rough = Math.max(to_s - from_s, 1e-6) / Math.max(3, Math.min(12, innerWidth / 130));
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    for (let i = Math.ceil(from_s / step); (i + 0.4) * step < to_s; i++) {
      const tick = element("span", "", `${Number((i * step).toPrecision(9))}s`);
      tick.style.left = this.place(this.slices(i * step));
      byId("axis").append(tick);
    }
  }

  drawMarks() {
    const { marks, to_s } = this.data.report;
    marks.forEach(({ label, time_s }, i) => {
      const until = marks[i + 1]?.time_s ?? to_s;
      const button = element("button", "", label);
      const mark = element("div", "mark", button);
      button.title = `${label}, at ${time_s.toFixed(3)} s`;
      button.onpointerdown = (event) => event.stopPropagation();
      button.onclick = () => this.selectSeconds(time_s, until);
      mark.style.left = this.place(this.slices(time_s));
      mark.style.width = this.place((until - time_s) / this.data.slice_s);
      byId("marks").append(mark);
    });
  }

  /** @param {number} from @param {number} to */
  selectSeconds(from, to) {
    const [start, end] = [this.boundary(from), this.boundary(to)].sort((a, b) => a - b);
    const first = Math.min(start, this.length - 1);
    this.select(end - first === this.length ? null : [first, Math.max(end, first + 1)]);
  }

  /**
   * @param {string} name @param {string} colour @param {number} height
   * @param {number[]} values @param {(most: number) => string} describe
   */
  drawLane(name, colour, height, values, describe) {
    const most = Math.max(...values);
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    const steps = values.map((value) => `V${value ? 0.94 * (1 - value / most) : 1}h1`);
    svg.setAttribute("viewBox", `0 0 ${this.length} 1`);
    svg.setAttribute("preserveAspectRatio", "none");
    path.setAttribute("d", `M0 1${steps.join("")}V1z`);
    path.style.fill = `var(--${colour})`;
    svg.append(path);
    const label = element("div", "", name, element("small", "faint", most ? describe(most) : ""));
    svg.style.height = label.style.height = `${height}px`;
    byId("lanes").append(svg);
    byId("lane-names").append(label);
  }

  drawLanes() {
    /** @param {number} most */
    const threads = (most) => `up to ${show.many(Math.ceil(most - 0.01), "thread")}`;
    /** @param {(most: number) => string} format @returns {(most: number) => string} */
    const peak = (format) => (most) => `peak ${format(most)}`;
    const slice_s = this.data.slice_s;
    byId("lanes").replaceChildren();
    byId("lane-names").replaceChildren();
    const { cpu, samples } = this.data.report;
    if (cpu) {
      this.cores = this.count("cpu", "running");
      this.drawLane(
        "CPU",
        "running",
        52,
        this.cores,
        peak((most) => `${most.toFixed(1)} cores`),
      );
    }
    if (samples) {
      this.running = this.count(this.data.wall_metric, "running");
      this.waiting = this.count(this.data.wall_metric, "waiting");
      this.drawLane("Running", "running", cpu ? 34 : 52, this.running, threads);
      this.drawLane("Waiting or native", "waiting", 34, this.waiting, threads);
    }
    const paused = peak((most) => `${Math.ceil(Math.min(100, (100 * most) / slice_s))}% paused`);
    const thrown = peak((most) => `${show.count(most)} in ${show.time(slice_s)}`);
    this.drawLane("GC pauses", "gc", 34, this.pauses, paused);
    this.drawLane("Exceptions", "bad", 34, this.exceptions, thrown);
  }

  /** @param {Filter} filter */
  draw(filter) {
    if (filter.thread !== this.thread) {
      this.thread = filter.thread;
      this.drawLanes();
    }
    this.shade(filter.range);
  }

  /** @param {Filter["range"]} range */
  shade(range) {
    byId("before").hidden = byId("after").hidden = !range;
    if (!range) return;
    byId("before").style.width = this.place(range[0]);
    byId("after").style.left = this.place(range[1]);
  }

  /** @param {number} slice */
  describe(slice) {
    const [running, waiting] = [this.running[slice], this.waiting[slice]].map(show.number);
    const lines = [];
    if (this.data.report.cpu) lines.push(`CPU: ${show.number(this.cores[slice])} cores`);
    if (this.data.report.samples) lines.push(`Threads: ${running} running, ${waiting} waiting`);
    if (this.collections[slice]) lines.push(show.many(this.collections[slice], "collection"));
    if (this.pauses[slice]) lines.push(`Paused for ${show.time(this.pauses[slice])}`);
    const rows = this.data.moments;
    for (let i = 0; i < rows.length && lines.length < 10; i += 4) {
      if (rows[i] !== Moment.exception || rows[i + 2] !== slice) continue;
      const type = this.data.report.exceptions[rows[i + 1]]?.type ?? "others";
      lines.push(`${show.count(rows[i + 3])} × ${type}`);
    }
    const time = element("b", "", `${this.seconds(slice).toFixed(3)} s`);
    return [time, ...lines.map((line) => element("span", "", line))];
  }

  listen() {
    const plot = byId("plot");
    /** @type {PointerEvent | null} */
    let anchor = null;
    /** @param {PointerEvent} event */
    const sliceAt = (event) => {
      const { left, width } = plot.getBoundingClientRect();
      const at = Math.floor(((event.clientX - left) / width) * this.length);
      return Math.max(0, Math.min(this.length - 1, at));
    };
    /** @param {PointerEvent} event @returns {Filter["range"]} */
    const dragged = (event) => {
      if (!anchor || Math.abs(event.clientX - anchor.clientX) < 3) return null;
      const ends = [sliceAt(anchor), sliceAt(event)];
      return [Math.min(...ends), Math.max(...ends) + 1];
    };
    plot.onpointerdown = (event) => {
      if (event.button) return;
      anchor = event;
      plot.setPointerCapture(event.pointerId);
    };
    plot.onpointermove = (event) => {
      if (anchor) this.shade(dragged(event));
      showTip(event, ...this.describe(sliceAt(event)));
    };
    plot.onpointerup = plot.onpointercancel = (event) => {
      if (anchor) this.select(event.type === "pointerup" ? dragged(event) : null);
      anchor = null;
    };
    plot.onpointerleave = hideTip;
  }
}
