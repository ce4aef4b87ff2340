/* The weighted stacks, and the sums over those that the filters let through. Nothing here draws. */
/* exported Profile, Sums, sum */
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

class Profile {
  /** @param {Stacks} data */
  constructor(data) {
    this.data = data;
    this.frames = data.frames.map(([name, short, kind]) => {
      const module = kind === "placeholder" ? "" : name.slice(0, Math.max(0, name.indexOf("!")));
      return { name, short, kind, module, hasTwin: false };
    });
    for (const twins of Map.groupBy(this.frames, ({ short }) => short).values()) {
      twins.forEach((frame) => (frame.hasTwin = twins.length > 1));
    }
    this.parent = data.nodes.filter((_, i) => i % 2 === 0);
    this.frame = data.nodes.filter((_, i) => i % 2 === 1);
    /** @type {number[][]} */
    this.children = this.parent.map(() => []);
    this.parent.forEach((parent, node) => node && this.children[parent].push(node));

    /** Whether the path to each node has any of the application's code. */
    this.hasOwn = new Uint8Array(this.parent.length);
    for (let node = 1; node < this.parent.length; node++) {
      const isOwn = this.frames[this.frame[node]].kind === "own";
      this.hasOwn[node] = this.hasOwn[this.parent[node]] | Number(isOwn);
    }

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

  /** The same samples, without the framework's frames that lead to the application's. */
  withoutFrameworkCallers() {
    const nodes = [0, 0];
    /** @type {Map<number, number>} */
    const known = new Map();
    const moved = [0];
    const anchor = [0]; // where an application's frame that comes next would go
    for (let node = 1; node < this.parent.length; node++) {
      const frame = this.frame[node];
      const { kind, name } = this.frames[frame];
      const stays = kind === "own" || name.startsWith("[");
      const parent = (stays ? anchor : moved)[this.parent[node]];
      const key = parent * this.frames.length + frame;
      moved[node] = known.get(key) ?? nodes.push(parent, frame) / 2 - 1;
      anchor[node] = stays ? moved[node] : anchor[this.parent[node]];
      known.set(key, moved[node]);
    }
    const samples = this.data.samples.map((value, i) => (i % 4 === 1 ? moved[value] : value));
    return new Profile({ ...this.data, nodes, samples });
  }

  /** Sums the rows by what `keyOf` makes of each, and leaves out those that it makes null of.
   * @template Key @param {(series: Series, slice: number) => Key | null} keyOf */
  tally(keyOf) {
    const { samples, series } = this.data;
    /** @type {Map<Key, number>} */
    const sums = new Map();
    for (let i = 0; i < samples.length; i += 4) {
      const key = keyOf(series[samples[i]], samples[i + 2]);
      if (key !== null) sums.set(key, (sums.get(key) ?? 0) + samples[i + 3]);
    }
    return sums;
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

  /** The weight of the stacks that have one of these frames. @param {boolean[]} matches */
  weightWith(matches) {
    const { parent, frame } = this.profile;
    const within = new Uint8Array(parent.length);
    let weight = 0;
    for (let node = 1; node < parent.length; node++) {
      within[node] = within[parent[node]] | Number(matches[frame[node]]);
      weight += within[node] * this.self[node];
    }
    return weight;
  }

  /** @returns {Branch} */
  topDown(node = 0) {
    const { frame, children } = this.profile;
    return {
      frame: node ? frame[node] : -1,
      sums: this.totals.map((total) => total[node]),
      children: () => children[node].filter((n) => this.totals[0][n]).map((n) => this.topDown(n)),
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
