/* The view lives in the address, so that it can be reloaded, stepped back and sent on. */
/* exported Address */
"use strict";

/** All that a reader can choose. "" is no choice. */
const PLAIN_VIEW = {
  process: "",
  metric: "",
  label: "",
  thread: "",
  from: "",
  to: "",
  idle: "",
  search: "",
  method: "",
  zoom: "",
  direction: "down",
  skip: "",
  order: "self",
  side: "after",
};

class Address {
  /** @param {Partial<View>} first how the page opens @param {(view: View) => void} draw */
  constructor(first, draw) {
    this.first = { ...PLAIN_VIEW, ...first };
    this.view = this.read();
    this.draw = () => keepFocus(() => draw(this.view));
    addEventListener("hashchange", () => this.follow());
    addEventListener("resize", this.draw);
    // This is the first drawing too. It comes after a browser has restored the controls.
    addEventListener("pageshow", this.draw);
  }

  /** @returns {View} */
  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    const pairs = Object.entries(this.first).map(([key, value]) => [key, given.get(key) ?? value]);
    return Object.fromEntries(pairs);
  }

  /** Has only what differs from the first view. @param {View} view */
  format(view) {
    const first = new Map(Object.entries(this.first));
    const chosen = Object.entries(view).filter(([key, value]) => value !== first.get(key));
    return `#${new URLSearchParams(chosen)}`;
  }

  follow() {
    const view = this.read();
    if (view.process !== this.view.process) return location.reload();
    if (this.format(view) === this.format(this.view)) return;
    this.view = view;
    this.draw();
  }

  /** @type {ChangeView} */
  change = (changes, isSmall = false) => {
    const before = this.format(this.view);
    this.view = { ...this.view, ...changes };
    this.draw();
    const hash = this.format(this.view);
    if (hash !== before) history[isSmall ? "replaceState" : "pushState"](null, "", hash);
  };

  reset() {
    this.change({ ...this.first, process: this.view.process });
  }
}
