/* The weighted stacks, and the sums over those that the filters let through. Nothing here draws. */
/* exported Profile, Sums, sum, largestFirst */
"use strict";

/**
 * @typedef {(series: Series, node: number, slice: number) => number} Rule what a row's weight is
 *   multiplied by: mostly 1 or 0
 *
 * @typedef {object} Branch one box of the flame graph
 * @property {number} frame -1 for the root
 * @property {number[]} sums one for each rule; the first gives the width
 * @property {() => Branch[]} children
 *
 * @typedef {{frame: number, self: number, totals: number[]}} Method
 */

/** @param {Iterable<number>} values */
const sum = (values) => [...values].reduce((a, b) => a + b, 0);

/** @template Key @param {Map<Key, number>} sums */
const largestFirst = (sums) => [...sums].sort((a, b) => b[1] - a[1]);

class Profile {
  /** @param {Stacks} data @param {number[]} parents */
  constructor(data, parents = data.nodes.filter((_, i) => i % 3 === 0)) {
    this.data = data;
    this.frames = data.frames.map(([name, brief, kind, isInlined]) => {
      const short = isInlined ? `${brief} [inlined]` : brief;
      const module = kind === "placeholder" ? "" : name.slice(0, Math.max(0, name.indexOf("!")));
      return { name, short, kind, module, hasTwin: false };
    });
    for (const twins of Map.groupBy(this.frames, ({ short }) => short).values()) {
      twins.forEach((frame) => (frame.hasTwin = twins.length > 1));
    }
    this.parent = parents;
    this.frame = data.nodes.filter((_, i) => i % 3 === 1);
    /** @type {number[][]} */
    this.children = this.parent.map(() => []);
    this.parent.forEach((parent, node) => node && this.children[parent].push(node));

    /** For each node, the user's innermost on its path. Failing that, the outermost that is generated
     * (the user's may be inlined into it) or tracing's own, or 0. */
    this.lead = new Uint32Array(this.parent.length);
    /** And the first package's below that, or else the one that it calls, or 0. */
    this.callee = new Uint32Array(this.parent.length);
    for (let node = 1; node < this.parent.length; node++) {
      const [kind, parent] = [this.kindOf(node), this.parent[node]];
      const [lead, callee] = [this.lead[parent], this.callee[parent]];
      const leads = kind === "own" || (!lead && (kind === "generated" || kind === "tracing"));
      const isFirst = !callee || (kind === "package" && this.kindOf(callee) !== kind);
      this.lead[node] = leads ? node : lead;
      this.callee[node] = leads ? 0 : isFirst ? node : callee;
    }
    this.idle = new Set(data.idle);

    // Recursion must not count twice: only a method's outermost call on a path adds to its total.
    this.outermost = new Uint8Array(this.parent.length);
    const open = new Uint32Array(this.frames.length);
    /** @param {number} node */
    const visit = (node) => {
      this.outermost[node] = Number(open[this.frame[node]]++ === 0);
      this.children[node].forEach(visit);
      open[this.frame[node]]--;
    };
    this.children[0].forEach(visit);
  }

  /** @param {number} node */
  kindOf(node) {
    return node ? this.frames[this.frame[node]].kind : "placeholder";
  }

  /** @param {number} node */
  isTracing(node) {
    return this.kindOf(this.lead[node]) === "tracing";
  }

  /** The same samples, without the frames that lead to the user's code from outside it. */
  withoutFrameworkCallers() {
    const anchor = [0]; // where a frame of the user's that comes next would go
    const parents = this.parent.map((parent, node) => {
      if (!node) return 0;
      const { name } = this.frames[this.frame[node]];
      const stays = this.lead[node] === node || name.startsWith("[");
      anchor[node] = stays ? node : anchor[parent];
      return stays ? anchor[parent] : parent;
    });
    return new Profile(this.data, parents);
  }

  /** Sums the rows by what `keyOf` makes of each, and leaves out those that it makes null of.
   * @template Key @param {(series: Series, slice: number, node: number) => Key | null} keyOf */
  tally(keyOf) {
    const { samples, series } = this.data;
    /** @type {Map<Key, number>} */
    const sums = new Map();
    for (let i = 0; i < samples.length; i += 4) {
      const key = keyOf(series[samples[i]], samples[i + 2], samples[i + 1]);
      if (key !== null) sums.set(key, (sums.get(key) ?? 0) + samples[i + 3]);
    }
    return sums;
  }

  /**
   * Sums nodes' weights by the user's nearest call, the heaviest first. Each has the weights of the
   * methods, packages and libraries that it calls.
   * @param {Iterable<[number, number]>} weights @param {(node: number) => boolean} byLine
   */
  places(weights, byLine = () => true) {
    /** @type {Map<string, {call: Call, weight: number, callees: Map<string, number>}>} */
    const places = new Map();
    for (const [node, weight] of weights) {
      const own = this.lead[node];
      if (!own || !weight || this.isTracing(node)) continue;
      const [frame, line] = [this.frame[own], byLine(node) ? this.data.nodes[3 * own + 2] : 0];
      // A line is one place, which is approximate if any of its code is.
      const text = String(this.data.lines[line]);
      const key = `${frame} ${text.replace(":~", ":")}`;
      const place = places.get(key) ?? { call: [frame, line], weight: 0, callees: new Map() };
      if (text.includes(":~")) place.call = [frame, line];
      const { kind, module, short } = this.frames[this.frame[this.callee[node]]];
      const callee = (kind === "package" || kind === "native") && module ? module : short;
      if (this.callee[node]) place.callees.set(callee, (place.callees.get(callee) ?? 0) + weight);
      place.weight += weight;
      places.set(key, place);
    }
    return [...places.values()].sort((a, b) => b.weight - a.weight);
  }

  /** "Cart.Add at Cart.cs:11". @param {Call} call */
  describe([frame, line]) {
    return [this.frames[frame].short, this.data.lines[line]].filter(Boolean).join(" at ");
  }

  /** Which frames are the chosen method, or else contain every word of the search in any case.
   * @param {View} view */
  search({ method, search }) {
    if (method) return this.frames.map(({ name }) => name === method);
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    if (!words.length) return null;
    return this.frames.map(({ name, short }) => {
      const names = `${name} ${short}`.toLowerCase();
      return words.every((word) => names.includes(word));
    });
  }
}

class Sums {
  /** @param {Profile} profile @param {Rule[]} rules */
  constructor(profile, rules) {
    const { samples, series } = profile.data;
    this.profile = profile;
    this.selves = rules.map((rule) => {
      const self = new Float64Array(profile.parent.length);
      for (let i = 0; i < samples.length; i += 4) {
        const node = samples[i + 1];
        self[node] += samples[i + 3] * rule(series[samples[i]], node, samples[i + 2]);
      }
      return self;
    });
    this.totals = this.selves.map((self) => {
      const total = self.slice();
      for (let node = total.length - 1; node > 0; node--)
        total[profile.parent[node]] += total[node];
      return total;
    });
    this.self = this.selves[0];
    this.weight = this.totals[0][0];
  }

  /** @returns {Method[]} by frame */
  methods() {
    const { frames, frame, outermost } = this.profile;
    const methods = frames.map((_, i) => ({ frame: i, self: 0, totals: this.totals.map(() => 0) }));
    for (let node = 1; node < frame.length; node++) {
      const method = methods[frame[node]];
      method.self += this.self[node];
      this.totals.forEach((total, i) => (method.totals[i] += outermost[node] * total[node]));
    }
    return methods;
  }

  /** The last nodes of the stacks that have one of these frames. @param {boolean[]} matches */
  stacksWith(matches) {
    const { parent, frame } = this.profile;
    const within = [false];
    for (let node = 1; node < parent.length; node++)
      within[node] = within[parent[node]] || matches[frame[node]];
    return [...within.keys()].filter((node) => within[node] && this.self[node]);
  }

  /** @param {boolean[]} matches */
  weightWith(matches) {
    return sum(this.stacksWith(matches).map((node) => this.self[node]));
  }

  /** @param {number[]} nodes siblings of one frame @returns {Branch} */
  topDown(nodes = [0]) {
    const { frame, children } = this.profile;
    const below = () => nodes.flatMap((node) => children[node]).filter((n) => this.totals[0][n]);
    return {
      frame: nodes[0] ? frame[nodes[0]] : -1,
      sums: this.totals.map((total) => sum(nodes.map((node) => total[node]))),
      children: () =>
        [...Map.groupBy(below(), (node) => frame[node]).values()].map((n) => this.topDown(n)),
    };
  }

  /** @returns {Branch} */
  bottomUp() {
    const leaves = [...this.self.keys()].filter((node) => this.selves.some((self) => self[node]));
    return this.callers(-1, leaves, leaves);
  }

  /**
   * The branch for the samples that ended in `leaves`, whose next callers are the nodes `next`.
   * @param {number} frame @param {number[]} leaves @param {number[]} next
   * @returns {Branch}
   */
  callers(frame, leaves, next) {
    const children = () => {
      /** @type {Map<number, [number[], number[]]>} */
      const groups = new Map();
      next.forEach((node, i) => {
        if (!node) return;
        const group = groups.get(this.profile.frame[node]) ?? [[], []];
        groups.set(this.profile.frame[node], group);
        group[0].push(leaves[i]);
        group[1].push(this.profile.parent[node]);
      });
      return [...groups].map(([caller, group]) => this.callers(caller, ...group));
    };
    const sums = this.selves.map((self) => sum(leaves.map((leaf) => self[leaf])));
    return { frame, sums, children };
  }
}
