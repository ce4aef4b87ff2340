/* The flame graph, drawn downwards. Each box is a button, so the keyboard can zoom as well. */
/* exported Flame */
"use strict";

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 3; // pixels
const NARROWEST_LABEL = 32;
const LETTER_WIDTH = 6.6;

/**
 * Where both do not fit, a function's name tells more than the start of its type's or library's. A
 * bare address does not.
 * @param {{short: string, kind: string}} frame
 */
const shortest = ({ short, kind }) =>
  short.replace(kind === "native" ? /^[^!]+!(?!0x)/ : /^[^.]+\.(?=\w)/, "");

/**
 * @typedef {object} Look how the sums of a branch are shown
 * @property {Metric} metric
 * @property {(box: HTMLElement, sums: number[]) => void} paint
 * @property {(sums: number[]) => string} describe for the tooltip, beside its share
 */

class Flame {
  /** @param {Profile} profile @param {ChangeView} change */
  constructor(profile, change) {
    this.frames = profile.frames;
    this.change = change;
    this.graph = byId("flame");
    this.graph.onpointerleave = hideTip;
    /** The zoom and direction that were last drawn. */
    this.drawn = "";
  }

  /** @param {Sums} sums @param {View} view @param {boolean[] | null} matches @param {Look} look */
  draw(sums, view, matches, look) {
    const path = view.zoom ? view.zoom.split(".").map(Number) : [];
    const hadFocus = this.graph.contains(document.activeElement);
    const line = this.follow(sums, view, path);
    const top = line[line.length - 1];
    const whole = top.sums[0];
    const pixels = this.graph.clientWidth / whole;
    const boxes = document.createDocumentFragment();
    let rows = 0;

    /** @param {Branch} branch @param {number[]} frames @param {number} start a weight */
    const add = (branch, frames, start) => {
      const width = Math.min(branch.sums[0], whole);
      const box = this.box(branch, frames, width * pixels, sums.weight, look);
      box.classList.toggle("match", Boolean(matches?.[branch.frame]));
      box.classList.toggle("above", frames.length < line.length - 1);
      box.style.left = `${(100 * start) / whole}%`;
      box.style.width = `${(100 * width) / whole}%`;
      rows = Math.max(rows, frames.length + 1);
      return boxes.appendChild(box);
    };
    /** @param {Branch} branch @param {number[]} frames @param {number} start */
    const addChildren = (branch, frames, start) => {
      for (const child of branch.children().sort((a, b) => b.sums[0] - a.sums[0])) {
        if (child.sums[0] * pixels < NARROWEST_BOX) break;
        add(child, [...frames, child.frame], start);
        addChildren(child, [...frames, child.frame], start);
        start += child.sums[0];
      }
    };

    hideTip();
    byId("focus").textContent =
      line.length === 1
        ? "Click a method to zoom in; arrow keys move"
        : `${this.frames[top.frame].short}: ${show.share(whole, sums.weight)} of ` +
          `${show.whole(look.metric)}. Esc zooms out`;
    if (!sums.weight) {
      this.graph.replaceChildren(element("div", "empty", "Nothing matches these filters."));
      this.graph.style.height = "";
      return;
    }
    const full = line.map((branch, depth) => add(branch, path.slice(0, depth), 0));
    addChildren(top, path.slice(0, line.length - 1), 0);
    this.graph.replaceChildren(boxes);
    this.graph.style.height = `${rows * ROW_HEIGHT}px`;
    full[full.length - 1].tabIndex = 0;
    if (hadFocus) full[full.length - 1].focus({ preventScroll: true });
    if (this.drawn !== view.direction + view.zoom) {
      this.drawn = view.direction + view.zoom;
      byId("flame-window").scrollTop = (line.length - 5) * ROW_HEIGHT;
    }
  }

  /** The first box of a match that is wide enough to read. */
  lit() {
    return /** @type {HTMLElement | null} */ (this.graph.querySelector(".match:not(:empty)"));
  }

  /**
   * The least zoom at which the heaviest stack with a match has a readable box of it.
   * @param {Sums} sums @param {View} view @param {boolean[]} matches
   */
  zoomFor(sums, view, matches) {
    const { parent, frame } = sums.profile;
    const path = [];
    const leaf = sums.stacksWith(matches).reduce((a, b) => (sums.self[b] > sums.self[a] ? b : a));
    for (let node = leaf; node; node = parent[node]) path.push(frame[node]);
    if (view.direction !== "up") path.reverse();
    const depth = path.findIndex((frame) => matches[frame]) + 1;
    const weights = this.follow(sums, view, path).map((branch) => branch.sums[0]);
    const most = (weights[depth] * this.graph.clientWidth) / (2 * NARROWEST_LABEL);
    return path
      .slice(
        0,
        weights.findIndex((weight) => weight <= most),
      )
      .join(".");
  }

  /**
   * The branches from the root along `path`, as far as they have weight.
   * @param {Sums} sums @param {View} view @param {number[]} path
   */
  follow(sums, view, path) {
    const line = [view.direction === "up" ? sums.bottomUp() : sums.topDown()];
    for (const frame of path) {
      const next = line[line.length - 1].children().find((child) => child.frame === frame);
      if (!next?.sums[0]) break;
      line.push(next);
    }
    return line;
  }

  /**
   * @param {Branch} branch @param {number[]} path @param {number} width in pixels
   * @param {number} all the root's weight @param {Look} look
   */
  box(branch, path, width, all, look) {
    const labelled = width >= NARROWEST_LABEL;
    const frame = this.frames[branch.frame] ?? {
      short: show.weight(all, look.metric),
      kind: "placeholder",
    };
    const fits = frame.short.length * LETTER_WIDTH < width;
    const label = fits ? frame.short : shortest(frame);
    const box = element("button", `frame ${frame.kind}`, labelled ? label : "");
    /** @param {{clientX: number, clientY: number}} place */
    const explain = (place) =>
      showTip(
        place,
        element("b", "", frame.short),
        element("code", "faint", frame.name ?? ""),
        element("span", "", `${show.share(branch.sums[0], all)}, ${look.describe(branch.sums)}`),
      );
    box.tabIndex = -1;
    if (!labelled) box.ariaLabel = frame.short;
    box.style.top = `${path.length * ROW_HEIGHT}px`;
    box.style.setProperty("--vary", String((branch.frame * 0.618034) % 1));
    look.paint(box, branch.sums);
    box.onclick = () => this.change({ zoom: path.join(".") });
    box.onpointermove = explain;
    box.onblur = hideTip;
    box.onfocus = () => {
      const { left, top } = box.getBoundingClientRect();
      if (box.matches(":focus-visible")) explain({ clientX: left, clientY: top + 6 });
    };
    return box;
  }
}
