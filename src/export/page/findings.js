/* The tiles and the tables of events. Each follows the filters, or says that it does not. */
/* exported Findings */
"use strict";

const MOST_PAUSES = 50;

/** @param {{still_waiting: number}} waits */
const stillWaiting = ({ still_waiting }) =>
  still_waiting ? `, ${show.count(still_waiting)} still waiting` : "";

class Findings {
  /** @param {Profile} profile @param {PageData} data @param {ChangeView} change */
  constructor(profile, data, change) {
    this.profile = profile;
    this.data = data;
    this.change = change;
    this.shorts = new Map(profile.frames.map(({ name, short }) => [name, short]));
    /** The filter that was last drawn. */
    this.drawn = "";
  }

  /** @param {Filter} filter @param {[number, number]} seconds its range */
  draw(filter, seconds) {
    if (this.drawn === `${filter.thread} ${seconds}`) return;
    this.drawn = `${filter.thread} ${seconds}`;
    const tiles = this.tiles(filter, seconds[1] - seconds[0]).map(([name, value, detail]) => {
      const values = [element("dd", "value", value), element("dd", "faint", detail)];
      return element("div", "", element("dt", "faint", name), ...values);
    });
    const allThreads = filter.thread < 0 ? "" : "of all threads";
    const whole = filter.range || allThreads ? "of the whole trace" : "";
    const [requests, pauses] = this.byTime(seconds);
    const tables = [
      { ...requests, remark: allThreads },
      ...this.byLabel(filter),
      { ...pauses, remark: allThreads },
      ...this.ofWholeTrace().map((table) => ({ ...table, remark: whole })),
    ];
    byId("tiles").replaceChildren(...tiles);
    byId("findings").replaceChildren(...tables.filter(({ rows }) => rows.length).map(tableCard));
  }

  /** A metric's weights by their labels, the largest first. @param {Metric} metric @param {Filter} filter */
  labels(metric, filter) {
    const sums = this.profile.tally((series, slice) =>
      series.metric === metric && filter.admits(series, slice) ? series.label : null,
    );
    return new Map([...sums].sort((a, b) => b[1] - a[1]));
  }

  /** @param {Filter} filter @param {number} span seconds @returns {string[][]} name, value and detail */
  tiles(filter, span) {
    const { report, wall_metric } = this.data;
    /** @param {Metric} metric */
    const total = (metric) => sum(this.labels(metric, filter).values());
    const [cpu, locked, allocated] = [total("cpu") / 1e6, total("lock"), total("alloc")];
    const states = this.labels(wall_metric, filter);
    const [wall, ran] = [sum(states.values()), states.get("running") ?? 0];
    const threads = this.profile.tally((series, slice) =>
      filter.admits(series, slice) ? series.thread : null,
    );
    const left = report.threads.filter(({ id, at_end }) => at_end && threads.has(id)).length;
    const isWhole = span >= report.duration_s;
    const isFiltered = filter.range || filter.thread >= 0;
    const estimate = report.cpu?.source === "estimate" ? "; placed by estimate" : "";
    const waits = isFiltered
      ? "waited"
      : show.many(report.contention.count, "wait") + stillWaiting(report.contention);
    return [
      [
        "Duration",
        show.time(span),
        isWhole ? show.many(report.events, "event") : `of ${show.time(report.duration_s)}`,
      ],
      report.cpu
        ? ["CPU time", show.time(cpu), `${show.number(cpu / (span || 1))} cores${estimate}`]
        : [],
      wall_metric === "samples"
        ? ["Samples", show.count(wall), `${show.share(ran, wall)} running`]
        : ["Thread time", show.time(wall / 1e6), `${show.share(ran, wall)} running`],
      ["Threads", show.count(threads.size), `${show.count(left)} at the end`],
      this.collectionsTile(filter, span),
      this.exceptionsTile(filter),
      report.contention.count ? ["Lock waits", show.time(locked / 1e6), waits] : [],
      report.allocations.length
        ? ["Allocated", show.size(allocated), `${show.size(allocated / (span || 1))}/s, sampled`]
        : [],
    ].filter((tile) => tile.length);
  }

  /** @param {Filter} filter @param {number} span */
  collectionsTile({ range, thread }, span) {
    const [first, end] = range ?? [0, Infinity];
    /** @param {number[]} pairs */
    const within = (pairs) =>
      sum(pairs.filter((_, i) => i % 2 && pairs[i - 1] >= first && pairs[i - 1] < end));
    const paused = within(this.data.pauses) / 1e9;
    const detail = `${show.time(paused)} paused, ${show.share(paused, span)}`;
    return [
      thread < 0 ? "Collections" : "Collections, all threads",
      show.count(within(this.data.collections)),
      this.data.report.gc.count ? detail : "none recorded",
    ];
  }

  /** @param {Filter} filter */
  exceptionsTile(filter) {
    const { exceptions, end_missing } = this.data.report;
    const thrown = this.labels("exception", filter);
    const types = exceptions.length ? show.many(thrown.size, "type") : "none recorded";
    const detail = end_missing ? `${types}; a fatal one may be missing` : types;
    return ["Exceptions", show.count(sum(thrown.values())), detail];
  }

  /** @param {[number, number]} seconds @returns {Table[]} */
  byTime([from, to]) {
    const { report } = this.data;
    /** A button that makes something the range. @param {number} start @param {number} length @param {string} text */
    const span = (start, length, text) => {
      const range = { from: start.toFixed(6), to: (start + length).toFixed(6) };
      return button(`at ${start}`, () => this.change(range), text);
    };
    return [
      {
        title: "Slowest requests",
        headings: ["Time", "Request, and where its time went"],
        rows: (report.requests?.slowest ?? [])
          .filter(({ start_s, duration_s }) => overlaps(start_s, duration_s, from, to))
          .map(({ start_s, duration_s, request, text }) => [
            show.time(duration_s),
            span(start_s, duration_s, `${request}\n${text}`),
          ]),
      },
      {
        title: "Longest GC pauses",
        headings: ["Pause", "When"],
        rows: pausesWithin(this.data, from, to)
          .slice(0, MOST_PAUSES)
          .map(([start, length]) => [
            show.time(length),
            span(start, length, `at ${start.toFixed(3)} s`),
          ]),
      },
    ];
  }

  /** Each row is a button, which shows the stacks of that label. @param {Filter} filter @returns {Table[]} */
  byLabel(filter) {
    const firsts = new Map(this.data.report.exceptions.map((first) => [first.type, first]));
    /** @param {string} type */
    const withFirst = (type) => {
      const { message, thrown_in } = firsts.get(type) ?? {};
      const lines = [type, message, thrown_in && `in ${this.short(thrown_in)}`];
      return lines.flatMap((line) => (line ? show.clipped(line) : [])).join("\n");
    };
    /** @param {Metric} metric @param {(weight: number) => string} format */
    const rows = (metric, format, describe = show.clipped) =>
      [...this.labels(metric, filter)].map(([label, weight]) => {
        const pick = () => {
          this.change({ metric, label, zoom: "" });
          byId("flame-section").scrollIntoView({ block: "nearest" });
        };
        return [format(weight), button(`${metric} ${label}`, pick, describe(label))];
      });
    return [
      {
        title: "Exceptions",
        headings: ["Count", "Type, and the first one's message and place"],
        rows: rows("exception", show.count, withFirst),
      },
      { title: "Allocations, sampled", headings: ["Size", "Type"], rows: rows("alloc", show.size) },
      {
        title: "Who held the locks",
        headings: ["Waited", "Holder"],
        rows: rows("lock", (weight) => show.time(weight / 1e6)),
      },
    ];
  }

  /** @param {string} name */
  short(name) {
    return this.shorts.get(name) ?? name;
  }

  /** @returns {Table[]} */
  ofWholeTrace() {
    const { gc, contention, awaits, counters, tests, requests } = this.data.report;
    /** @param {TestRun[]} runs */
    const testRows = (runs = []) =>
      runs.map(({ duration_s, name }) => [show.time(duration_s), name]);
    const collections = [
      ...gc.generations.map((count, generation) => [
        show.count(count),
        `of generation ${generation}`,
      ]),
      [show.count(gc.induced), "of them asked for by the program"],
      [show.size(gc.peak_heap_bytes), "the most that one left on the heap"],
    ];
    return [
      {
        title: "Tests running at the end",
        headings: ["For", "Test"],
        rows: testRows(tests?.running),
      },
      { title: "Slowest tests", headings: ["Time", "Test"], rows: testRows(tests?.slowest) },
      {
        title: "Requests by route",
        headings: ["Count", "Median", "99%", "Route"],
        rows: (requests?.routes ?? []).map(({ count, median_s, p99_s, route }) => [
          show.count(count),
          show.time(median_s),
          show.time(p99_s),
          route,
        ]),
      },
      {
        title: "Awaits pending at the end",
        headings: ["Pending", "Longest", "Method"],
        rows: (awaits?.methods ?? []).map(({ pending, longest_s, method }) => [
          show.count(pending),
          show.time(longest_s),
          this.short(method),
        ]),
      },
      {
        title: "Lock contention",
        headings: ["Waited", "Times", "Method"],
        rows: contention.sites.map((site) => [
          show.time(site.wait_ms / 1000),
          show.count(site.count),
          this.short(site.method) + stillWaiting(site),
        ]),
      },
      {
        title: "Garbage collections",
        headings: ["", "Collections"],
        rows: gc.count ? collections : [],
      },
      {
        title: "Counters",
        headings: ["Mean", "Highest", "Last", "Counter"],
        rows: counters.map(({ mean, max, last, name, unit }) => [
          ...[mean, max, last].map((value) => (value === null ? "-" : show.number(value))),
          unit ? `${name} (${unit})` : name,
        ]),
      },
    ];
  }
}
