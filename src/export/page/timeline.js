/* Activity, events and marks over time, and the choice of a range. */
/* exported Timeline, overlaps, pausesWithin, around */
"use strict";

const SMOOTHING_S = 0.006;
const CPU_SMOOTHING_S = 0.02;
const REACH = 4; // pixels within which the pointer finds a pause
const MARK_ROWS = 3;
const MARK_HEIGHT = 20;

/**
 * A name, a colour, a value for each slice, the least value that may fill its height, and a format.
 * @typedef {[string, string, number[], number, (value: number) => string]} Lane
 */

/** @param {number} start @param {number} length @param {number} from @param {number} to */
const overlaps = (start, length, from, to) => start <= to && start + length >= from;

/** The longest first. @param {PageData} data @param {number} from @param {number} to */
const pausesWithin = ({ longest_pauses }, from, to) =>
  longest_pauses
    .filter(([start, length]) => overlaps(start, length, from, to))
    .sort((a, b) => b[1] - a[1]);

/** A range that has all of a span, in whole microseconds. @param {number} from @param {number} [to] */
const around = (from, to) => ({
  from: `${Math.floor(from * 1e6) / 1e6}`,
  to: to === undefined ? "" : `${Math.ceil(to * 1e6) / 1e6}`,
});

class Timeline {
  /** @param {Profile} profile @param {PageData} data @param {ChangeView} change */
  constructor(profile, data, change) {
    this.profile = profile;
    this.data = data;
    this.change = change;
    this.length = Math.floor(this.slices(data.report.to_s) + 1e-6) + 1;
    /** @type {Lane[]} */
    this.lanes = [];
    /** @type {Filter["range"]} */
    this.range = null;
    /** The filter's thread when the lanes were last drawn. */
    this.thread = NaN;
    this.drawGaps();
    for (const change of ["pageshow", "resize"]) {
      addEventListener(change, () => {
        this.drawAxis();
        this.drawMarks();
      });
    }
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

  /** @param {View} view @returns {Filter["range"]} the slices that its times touch */
  rangeOf({ from, to }) {
    /** @param {string} time */
    const sliceAt = (time) =>
      Math.max(0, Math.min(Math.floor(this.slices(Number(time))) || 0, this.length - 1));
    const first = sliceAt(from);
    const end = Number(to || NaN) >= 0 ? Math.max(sliceAt(to), first) + 1 : this.length;
    return end - first === this.length ? null : [first, end];
  }

  /** @param {Filter["range"]} range @returns {[number, number]} */
  secondsOf(range) {
    const [first, end] = range ?? [0, this.length];
    return [this.seconds(first), this.seconds(end)];
  }

  /** Its times lie a little within its slices, so that they touch no others. @param {Filter["range"]} range */
  select(range) {
    const digits = Math.max(3, Math.ceil(-Math.log10(this.data.slice_s / 4)));
    const times = range && this.secondsOf([range[0] + 0.25, range[1] - 0.25]);
    const [from, to] = times?.map((time) => time.toFixed(digits)) ?? ["", ""];
    this.change({ from, to });
  }

  /** @param {number[]} pairs of slice and amount */
  bySlice(pairs) {
    const sums = this.zeros();
    for (let i = 0; i < pairs.length; i += 2)
      sums[Math.min(pairs[i], this.length - 1)] += pairs[i + 1];
    return sums;
  }

  /** The chosen thread's weight in each slice. @param {Metric} metric @param {string} [label] */
  weights(metric, label) {
    /** @param {Series} series */
    const counts = (series) =>
      series.metric === metric &&
      (!label || series.label === label) &&
      (!(this.thread >= 0) || series.thread === this.thread);
    const sums = this.profile.tally((series, slice) => (counts(series) ? slice : null));
    return this.bySlice([...sums].flat());
  }

  /** The cores that were busy in each slice, or failing that the threads in managed code. */
  work() {
    return this.count(this.data.report.cpu?.total_s ? "cpu" : this.data.wall_metric, "running");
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
   * @param {Metric} metric @param {string} [label]
   */
  count(metric, label) {
    const [weights, one] = [this.weights(metric, label), this.oneThread(metric)];
    // A slice of few samples, or none, would show only the sampler's luck, so its neighbours join in.
    const reach = Math.round(
      (metric === "cpu" ? CPU_SMOOTHING_S : SMOOTHING_S) / this.data.slice_s,
    );
    /** @param {number[]} values @param {number} slice */
    const near = (values, slice) =>
      sum(values.slice(Math.max(0, slice - reach), slice + reach + 1));
    return weights.map((_, slice) => near(weights, slice) / (near(one, slice) || 1));
  }

  /** @param {number} slice @returns {string} its distance from the left edge */
  place(slice) {
    return `${(100 * slice) / this.length}%`;
  }

  drawAxis() {
    const { from_s, to_s } = this.data.report;
    const rough = Math.max(to_s - from_s, 1e-6) / Math.max(3, Math.min(12, innerWidth / 130));
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    byId("axis").replaceChildren();
    for (let i = Math.ceil(from_s / step); (i + 0.4) * step < to_s; i++) {
      const tick = element("span", "", `${Number((i * step).toPrecision(9))}s`);
      tick.style.left = this.place(this.slices(i * step));
      byId("axis").append(tick);
    }
  }

  /** A mark takes the first row that has room for its label, which turns left near the end. */
  drawMarks() {
    const { marks } = this.data.report;
    const width = byId("plot").clientWidth;
    const ends = Array(MARK_ROWS).fill(-Infinity);
    const made = marks.map(({ label, time_s }, i) => {
      // Phases meet, so each gets the slices of which it has the most.
      const next = marks[i + 1] ? Math.round(this.slices(marks[i + 1].time_s)) : this.length;
      const first = Math.min(Math.round(this.slices(time_s)), this.length - 1);
      const flag = button(
        `mark ${i}`,
        () => this.select([first, Math.max(next, first + 1)]),
        label,
      );
      const mark = element("div", "mark", flag);
      const at = (width * this.slices(time_s)) / this.length;
      const room = Math.min(label.length * LETTER_WIDTH + 12, width / 2);
      const left = at + room > width ? at - room : at;
      const free = ends.findIndex((end) => end <= left);
      const row = free < 0 ? i % MARK_ROWS : free;
      ends[row] = left + room;
      flag.title = `${label}, at ${time_s.toFixed(3)} s`;
      flag.onpointerdown = (event) => event.stopPropagation();
      flag.style.maxWidth = `${width / 2}px`;
      mark.classList.toggle("late", left < at);
      mark.style.left = `${at}px`;
      mark.style.top = `${row * MARK_HEIGHT}px`;
      return mark;
    });
    byId("marks").replaceChildren();
    made.forEach((mark) => byId("marks").append(mark));
    byId("marks").style.height = `${ends.filter(Number.isFinite).length * MARK_HEIGHT}px`;
  }

  drawGaps() {
    const gaps = this.data.report.gaps.map(({ from_s, to_s }) => {
      const gap = element("div", "gap", "not recorded");
      gap.style.left = this.place(this.slices(from_s));
      gap.style.width = this.place((to_s - from_s) / this.data.slice_s);
      return gap;
    });
    byId("gaps").replaceChildren(...gaps);
  }

  /** @returns {Lane[]} */
  listLanes() {
    const { wall_metric, slice_s, pauses, heap } = this.data;
    /** @param {string} noun @returns {Lane[4]} */
    const counted = (noun) => (value) =>
      `${show.number(value)} ${noun}${show.number(value) === "1" ? "" : "s"}`;
    const heapSizes = this.bySlice(heap);
    heapSizes.forEach((size, slice) => (heapSizes[slice] = size || heapSizes[slice - 1] || 0));
    /** @type {Lane[]} */
    const all = [
      ["CPU", "running", this.count("cpu"), 1, counted("core")],
      ["Running", "running", this.count(wall_metric, "running"), 1, counted("thread")],
      ["Waiting or native", "waiting", this.count(wall_metric, "waiting"), 1, counted("thread")],
      ["Waiting for locks", "caution", this.count("lock"), 1, counted("thread")],
      ["Allocated", "good", this.weights("alloc"), 0, (bytes) => `${show.size(bytes / slice_s)}/s`],
      ["Heap after GC", "accent", heapSizes, 0, show.size],
      [
        "GC pauses",
        "gc",
        this.bySlice(pauses),
        0,
        (ns) => `${Math.ceil(Math.min(100, ns / 1e7 / slice_s))}% paused`,
      ],
      [
        "Exceptions",
        "bad",
        this.weights("exception"),
        0,
        (count) => `${show.count(count)} in ${show.time(slice_s)}`,
      ],
    ];
    return all.filter(([, , values]) => values.some(Boolean));
  }

  /** @param {Lane} lane */
  drawLane([name, colour, values, full, format]) {
    const most = Math.max(...values);
    const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    const steps = values.map(
      (value) => `V${value ? 0.97 * (1 - value / Math.max(most, full)) : 1}h1`,
    );
    svg.setAttribute("viewBox", `0 0 ${this.length} 1`);
    svg.setAttribute("preserveAspectRatio", "none");
    path.setAttribute("d", `M0 1${steps.join("")}V1z`);
    path.style.fill = `var(--${colour})`;
    svg.append(path);
    byId("lanes").append(svg);
    byId("lane-names").append(
      element("div", "", name, element("small", "faint", `peak ${format(most)}`)),
    );
  }

  /** @param {Filter} filter */
  draw({ thread, range }) {
    if (thread !== this.thread) {
      this.thread = thread;
      this.lanes = this.listLanes();
      byId("lanes").replaceChildren();
      byId("lane-names").replaceChildren();
      this.lanes.forEach((lane) => this.drawLane(lane));
    }
    this.range = range;
    this.shade(range);
  }

  /** @param {Filter["range"]} range */
  shade(range) {
    byId("before").hidden = byId("after").hidden = !range;
    if (!range) return;
    byId("before").style.width = this.place(range[0]);
    byId("after").style.left = this.place(range[1]);
  }

  /** The longest pause near a slice, whole. @param {number} slice */
  describePause(slice) {
    const reach = Math.ceil((REACH * this.length) / byId("plot").clientWidth);
    const [from, to] = [this.seconds(slice - reach), this.seconds(slice + 1 + reach)];
    const [longest] = pausesWithin(this.data, from, to);
    return longest
      ? [`A GC pause of ${show.time(longest[1])}, from ${longest[0].toFixed(3)} s`]
      : [];
  }

  /** @param {number} slice */
  describe(slice) {
    const lines = this.lanes.flatMap(([name, , values, , format]) =>
      values[slice] ? `${name}: ${format(values[slice])}` : [],
    );
    const spans = [...lines, ...this.describePause(slice)].map((line) => element("span", "", line));
    return [element("b", "", `${this.seconds(slice).toFixed(3)} s`), ...spans];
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
    plot.onpointerup = (event) => {
      if (anchor) this.select(dragged(event));
      anchor = null;
    };
    // The browser has taken a touch for scrolling.
    plot.onpointercancel = () => {
      anchor = null;
      this.shade(this.range);
    };
    plot.onpointerleave = hideTip;
  }
}
