/* The weighted stacks, and the sums over those that the filters let through. Nothing here draws. */
/* exported Profile, Sums */
"use strict";

/**
 * @typedef {object} Filter
 * @property {string} state "cpu", or for the thread samples "running" or "all"
 * @property {number} thread its id, or -1 for all
 * @property {[number, number] | null} range the first slice, and the one after the last
 *
 * @typedef {object} Branch one box of the flame graph
 * @property {number} frame -1 for the root
 * @property {number} total
 * @property {number} running
 * @property {() => Branch[]} children
 *
 * @typedef {{frame: number, self: number, total: number, running: number}} Method
 */

class Profile {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.frames = data.frames.map(([name, short, kind]) => {
      const module = kind === "placeholder" ? "" : name.slice(0, Math.max(0, name.indexOf("!")));
      return { name, short, kind, module };
    });
    this.parent = data.nodes.filter((_, i) => i % 2 === 0);
    this.frame = data.nodes.filter((_, i) => i % 2 === 1);
    /** @type {number[][]} */
    this.children = this.parent.map(() => []);
    this.parent.forEach((parent, node) => node && this.children[parent].push(node));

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

  /** Which frames contain every word of `text`, in any case. @param {string} text */
  search(text) {
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    if (!words.length) return null;
    return this.frames.map(({ name, short }) => {
      const names = `${name} ${short}`.toLowerCase();
      return words.every((word) => names.includes(word));
    });
  }
}

class Sums {
  /** @param {Profile} profile @param {Filter} filter */
  constructor(profile, filter) {
    const rows = profile.data.samples;
    const [first, end] = filter.range ?? [0, Infinity];
    this.profile = profile;
    /** @type {Metric} */
    this.metric = filter.state === "cpu" ? "cpu" : profile.data.wall_metric;
    this.self = new Float64Array(profile.parent.length);
    this.selfRunning = new Float64Array(profile.parent.length);
    for (let i = 0; i < rows.length; i += 4) {
      const { thread, metric, label } = profile.data.series[rows[i]];
      const [node, slice, weight] = [rows[i + 1], rows[i + 2], rows[i + 3]];
      if (metric !== this.metric) continue;
      if (filter.thread >= 0 && thread !== filter.thread) continue;
      if (slice < first || slice >= end) continue;
      if (label === "waiting" && filter.state === "running") continue;
      this.self[node] += weight;
      if (label !== "waiting") this.selfRunning[node] += weight;
    }
    this.total = this.self.slice();
    this.running = this.selfRunning.slice();
    for (let node = profile.parent.length - 1; node > 0; node--) {
      this.total[profile.parent[node]] += this.total[node];
      this.running[profile.parent[node]] += this.running[node];
    }
    this.weight = this.total[0];
    this.methods = this.sumMethods();
  }

  /** @returns {Method[]} by frame */
  sumMethods() {
    const { frames, frame, outermost } = this.profile;
    const methods = frames.map((_, index) => ({ frame: index, self: 0, total: 0, running: 0 }));
    for (let node = 1; node < frame.length; node++) {
      const method = methods[frame[node]];
      method.self += this.self[node];
      method.total += outermost[node] * this.total[node];
      method.running += outermost[node] * this.running[node];
    }
    return methods;
  }

  /** The weight of the stacks that have one of these frames. @param {boolean[]} matches */
  weightWith(matches) {
    const { parent, frame } = this.profile;
    const within = new Uint8Array(parent.length);
    let sum = 0;
    for (let node = 1; node < parent.length; node++) {
      within[node] = within[parent[node]] | Number(matches[frame[node]]);
      sum += within[node] * this.self[node];
    }
    return sum;
  }

  /** @returns {Branch} */
  topDown(node = 0) {
    const { frame, children } = this.profile;
    return {
      frame: node ? frame[node] : -1,
      total: this.total[node],
      running: this.running[node],
      children: () => children[node].filter((n) => this.total[n]).map((n) => this.topDown(n)),
    };
  }

  /** @returns {Branch} */
  bottomUp() {
    const leaves = [...this.self.keys()].filter((node) => this.self[node]);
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
    const total = leaves.reduce((sum, leaf) => sum + this.self[leaf], 0);
    const running = leaves.reduce((sum, leaf) => sum + this.selfRunning[leaf], 0);
    return { frame, total, running, children };
  }
}
