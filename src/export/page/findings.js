/* The tiles and the tables of events. Each follows the filters, or says that it does not. */
/* exported Findings */
"use strict";

const MOST_PLACES = 3;

/** @param {{still_waiting: number}} waits */
const stillWaiting = ({ still_waiting }) =>
  still_waiting ? `, ${show.count(still_waiting)} still waiting` : "";

class Findings {
  /** @param {PageData} data @param {Explorer} explorer */
  constructor(data, explorer) {
    this.data = data;
    this.explorer = explorer;
    this.profile = explorer.page.profile;
    this.shorts = new Map(this.profile.frames.map(({ name, short }) => [name, short]));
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
    const [pool, requests, pauses] = this.byTime(seconds, allThreads);
    const whole = this.ofWholeTrace(filter.range || allThreads ? "of the whole trace" : "");
    byId("tiles").replaceChildren(...tiles);
    byId("findings").replaceChildren(pool, requests, ...this.byLabel(filter), pauses, ...whole);
    byId("at-end").textContent = filter.range ? "Of the trace, not of the range. " : "";
    drawThreads(this.data, this.explorer, filter.thread);
  }

  /** A metric's weights by their labels. @param {Metric} metric @param {Filter} filter */
  labels(metric, filter) {
    return this.tally(metric, filter, (_, { label }) => label);
  }

  /** @template Key @param {Metric} metric @param {Filter} filter
   * @param {(node: number, series: Series) => Key | null} keyOf */
  tally(metric, filter, keyOf) {
    return this.profile.tally((series, slice, node) =>
      series.metric === metric && filter.admits(series, slice) ? keyOf(node, series) : null,
    );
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
    const isFiltered = filter.range || filter.thread >= 0;
    const tracing = this.tally("cpu", filter, (node) => this.profile.isTracing(node)).get(true);
    const estimate = report.cpu?.source === "estimate" ? "; placed by estimate" : "";
    const ours = tracing ? `; ${show.time(tracing / 1e6)} is tracing's` : "";
    const waits = isFiltered
      ? "waited"
      : show.many(report.contention.count, "wait") + stillWaiting(report.contention);
    const { heap } = report;
    const heapTile = heap
      ? [
          "Live heap",
          show.size(heap.bytes),
          `${show.many(heap.objects, "object")}; paused ${show.time(heap.pause_s)}`,
        ]
      : [];
    if (heap && this.data.series.every(({ metric }) => metric === "heap")) return [heapTile];
    return [
      heapTile,
      [
        "Duration",
        show.time(span),
        span >= report.duration_s && !isFiltered
          ? show.many(report.events, "event")
          : `of ${show.time(report.duration_s)}`,
      ],
      report.cpu
        ? ["CPU time", show.time(cpu), `${show.number(cpu / (span || 1))} cores${ours}${estimate}`]
        : [],
      [
        ...(wall_metric === "samples"
          ? ["Samples", show.count(wall)]
          : ["Thread time", show.time(wall / 1e6)]),
        `${show.share(ran, wall)} running`,
      ],
      ["Threads", show.count(threads.size), `${show.count(left)} at the trace's end`],
      this.collectionsTile(filter, span),
      this.exceptionsTile(filter),
      report.contention.count ? ["Lock waits", show.time(locked / 1e6), waits] : [],
      report.allocations.length
        ? ["Allocated", show.size(allocated), `${show.size(allocated / (span || 1))}/s, sampled`]
        : [],
    ].filter((tile) => tile.length);
  }

  /** @param {Filter} filter @param {number} span */
  collectionsTile({ covers, thread }, span) {
    /** @param {number[]} pairs */
    const within = (pairs) => sum(pairs.filter((_, i) => i % 2 && covers(pairs[i - 1])));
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

  /** @param {[number, number]} seconds @param {string} remark */
  byTime([from, to], remark) {
    /** A row that makes something the range. @param {number} start @param {number} length @param {string} text */
    const span = (start, length, text) => {
      const pick = () => {
        this.explorer.page.address.change(around(start, start + length));
        byId("timeline").scrollIntoView({ block: "nearest" });
      };
      return [show.time(length), button(`at ${start}`, pick, text)];
    };
    const { requests, starvation } = this.data.report;
    const slowest = requests?.slowest ?? [];
    return [
      table(
        "Starved thread pool",
        ["Time", "The worst spell"],
        (starvation ? [starvation] : []).filter((s) =>
          overlaps(s.from_s, s.to_s - s.from_s, from, to),
        ),
        ({ from_s, to_s, text }) => span(from_s, to_s - from_s, text),
        { remark },
      ),
      table(
        "Slowest requests",
        ["Time", "Request, and where its time went"],
        slowest.filter(({ start_s, duration_s }) => overlaps(start_s, duration_s, from, to)),
        ({ start_s, duration_s, request, text }) =>
          span(start_s, duration_s, `${request}\n${text}`),
        { remark },
      ),
      table(
        "Longest GC pauses",
        ["Pause", "When"],
        pausesWithin(this.data, from, to),
        ([start, length]) => span(start, length, `at ${start.toFixed(3)} s`),
        { remark },
      ),
    ];
  }

  /** Each row has its label's main places, and shows its stacks. @param {Filter} filter */
  byLabel(filter) {
    const { profile, explorer } = this;
    const firsts = new Map(this.data.report.exceptions.map((first) => [first.type, first]));
    /** @param {Metric} metric @param {string} title @param {string[]} headings @param {(weight: number) => string} format */
    const listed = (metric, title, headings, format) =>
      table(title, headings, largestFirst(this.labels(metric, filter)), ([label, weight]) => {
        const first = metric === "exception" ? firsts.get(label) : undefined;
        const nodes = this.tally(metric, filter, (node, s) => (s.label === label ? node : null));
        const places = profile.places(nodes).map((place) => {
          const part = place.weight < weight ? `${format(place.weight)} ` : "";
          return `${part}${metric === "lock" ? "waited " : ""}in ${profile.describe(place.call)}`;
        });
        if (!places.length && first?.thrown_in)
          places.push(`first in ${this.short(first.thrown_in)}`);
        if (places.length > MOST_PLACES) places.splice(MOST_PLACES, Infinity, "and elsewhere");
        const details = [first?.message ?? "", ...places].filter(Boolean).map(show.clipped);
        const lines = details.map((line) => element("div", "faint", line));
        const pick = () => explorer.reveal({ metric, label, zoom: "", method: "", search: "" });
        return [format(weight), button(`${metric} ${label}`, pick, show.clipped(label), ...lines)];
      });
    return [
      listed(
        "exception",
        "Exceptions",
        ["Count", "Type, first message in the trace, and places"],
        show.count,
      ),
      listed("alloc", "Allocations, sampled", ["Size", "Type"], show.size),
      listed("lock", "Who held the locks", ["Waited", "Holder"], (weight) =>
        show.time(weight / 1e6),
      ),
    ];
  }

  /** @param {string} name */
  short(name) {
    return this.shorts.get(name) ?? name;
  }

  /** @param {string} remark */
  ofWholeTrace(remark) {
    const { gc, contention, awaits, counters, tests, requests, calls } = this.data.report;
    /** @param {string} title @param {string[]} headings @param {string[][]} rows */
    const plain = (title, headings, rows = []) =>
      table(title, headings, rows, (row) => row, { remark });
    /** @param {{name: string, duration_s: number}} run */
    const testRow = ({ duration_s, name }) => [show.time(duration_s), name];
    const collections = [
      ...gc.generations.map((count, age) => [show.count(count), `of generation ${age}`]),
      [show.count(gc.induced), "of them asked for by the program"],
      [show.size(gc.peak_heap_bytes), "the most that one left on the heap"],
    ];
    return [
      plain("Tests running at the end", ["For", "Test"], tests?.running.map(testRow)),
      plain("Slowest tests", ["Time", "Test"], tests?.slowest.map(testRow)),
      plain(
        "Requests by route",
        ["Count", "Median", "99%", "Route; times leave out any wait for a first thread"],
        requests?.routes.map((r) => [
          show.count(r.count),
          show.time(r.median_s),
          show.time(r.p99_s),
          r.route,
        ]),
      ),
      table(
        "Calls",
        ["Time", "Count", "Shape, and where they came from"],
        calls,
        ({ total_s, count, shape, text }) => [
          show.time(total_s),
          show.count(count),
          element("div", "", show.clipped(shape), element("div", "faint", text)),
        ],
        { remark },
      ),
      plain(
        "Awaits pending at the end",
        ["Pending", "Longest", "Method"],
        awaits?.methods.map(({ pending, longest_s }, i) => [
          show.count(pending),
          show.time(longest_s),
          this.profile.describe(this.data.awaiters[i]),
        ]),
      ),
      plain(
        "Lock contention",
        ["Waited", "Times", "Method"],
        contention.sites.map((site) => [
          show.time(site.wait_ms / 1000),
          show.count(site.count),
          this.short(site.method) + stillWaiting(site),
        ]),
      ),
      plain("Garbage collections", ["", "Collections"], gc.count ? collections : []),
      plain(
        "Counters",
        ["Mean", "Highest", "Last", "Counter"],
        counters.map(({ mean, max, last, name, unit }) => [
          ...[mean, max, last].map((value) => (value === null ? "-" : show.number(value))),
          unit ? `${name} (${unit})` : name,
        ]),
      ),
    ];
  }
}
