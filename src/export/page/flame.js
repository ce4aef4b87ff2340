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

class Flame {
  /** @param {Profile} profile @param {(path: number[]) => void} zoom */
  constructor(profile, zoom) {
    this.profile = profile;
    this.zoom = zoom;
    /** @type {Metric} */
    this.metric = "samples";
    this.graph = byId("flame");
    this.graph.onpointerleave = hideTip;
  }

  /**
   * @param {Branch} root
   * @param {number[]} path the frames from the root to the box that fills the width
   * @param {boolean[] | null} matches
   * @param {Metric} metric
   */
  draw(root, path, matches, metric) {
    this.metric = metric;
    const hadFocus = this.graph.contains(document.activeElement);
    const line = this.follow(root, path);
    const top = line[line.length - 1];
    const pixels = this.graph.clientWidth / top.total;
    const boxes = document.createDocumentFragment();
    let rows = 0;

    /** @param {Branch} branch @param {number[]} frames @param {number} start a weight */
    const add = (branch, frames, start) => {
      const width = Math.min(branch.total, top.total);
      const box = this.box(branch, frames, root, width * pixels);
      box.classList.toggle("match", Boolean(matches?.[branch.frame]));
      box.classList.toggle("above", frames.length < line.length - 1);
      box.style.left = `${(100 * start) / top.total}%`;
      box.style.width = `${(100 * width) / top.total}%`;
      rows = Math.max(rows, frames.length + 1);
      return boxes.appendChild(box);
    };
    /** @param {Branch} branch @param {number[]} frames @param {number} start */
    const addChildren = (branch, frames, start) => {
      for (const child of branch.children().sort((a, b) => b.total - a.total)) {
        if (child.total * pixels < NARROWEST_BOX) break;
        add(child, [...frames, child.frame], start);
        addChildren(child, [...frames, child.frame], start);
        start += child.total;
      }
    };

    hideTip();
    this.graph.classList.toggle("searching", Boolean(matches));
    this.explain(top, root);
    if (!root.total) {
      this.graph.replaceChildren(element("div", "empty", "No samples match these filters."));
      this.graph.style.height = "";
      return;
    }
    const full = line.map((branch, depth) => add(branch, path.slice(0, depth), 0));
    addChildren(top, path.slice(0, line.length - 1), 0);
    this.graph.replaceChildren(boxes);
    this.graph.style.height = `${rows * ROW_HEIGHT}px`;
    if (hadFocus) full[full.length - 1].focus({ preventScroll: true });
  }

  /** The branches along `path`, as far as they have samples. @param {Branch} root @param {number[]} path */
  follow(root, path) {
    const line = [root];
    for (const frame of path) {
      const next = line[line.length - 1].children().find((child) => child.frame === frame);
      if (!next) break;
      line.push(next);
    }
    return line;
  }

  /** @param {Branch} top @param {Branch} root */
  explain(top, root) {
    byId("focus").textContent =
      top === root
        ? "Click a method to zoom in"
        : `${this.profile.frames[top.frame].short}: ${show.share(top.total, root.total)} of ` +
          `${show.whole(this.metric)}. Esc zooms out`;
  }

  /** @param {Branch} branch @param {number[]} path @param {Branch} root @param {number} width */
  box(branch, path, root, width) {
    const labelled = width >= NARROWEST_LABEL;
    const all = show.weight(root.total, this.metric);
    const frame = this.profile.frames[branch.frame] ?? { short: all, kind: "placeholder" };
    const fits = frame.short.length * LETTER_WIDTH < width;
    const label = fits ? frame.short : shortest(frame);
    const box = element("button", `frame ${frame.kind}`, labelled ? label : "");
    box.tabIndex = labelled ? 0 : -1;
    box.style.top = `${path.length * ROW_HEIGHT}px`;
    box.style.setProperty("--vary", String((branch.frame * 0.618034) % 1));
    box.style.setProperty("--ran", String(branch.running / branch.total));
    box.onclick = () => {
      this.zoom(path);
      byId("flame-window").scrollTop = (path.length - 4) * ROW_HEIGHT;
    };
    box.onpointermove = (event) => {
      const share = `${show.share(branch.total, root.total)}, ${show.weight(branch.total, this.metric)}`;
      const running = `${show.share(branch.running, branch.total)} of it running`;
      showTip(
        event,
        element("b", "", frame.short),
        element("code", "faint", frame.name ?? ""),
        element("span", "", this.metric === "cpu" ? share : `${share}; ${running}`),
      );
    };
    return box;
  }
}
