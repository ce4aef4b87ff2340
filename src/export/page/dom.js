/* Elements, numbers and the tooltip. Text from a trace only ever enters the page as a text node. */
/* exported byId, input, fill, element, button, note, defuse, show, showTip, hideTip */
/* exported press, onPress, keepFocus */
"use strict";

/** Shares of fewer samples would claim more than is known. */
const FEW_SAMPLES = 100;
const LONGEST_TEXT = 300;

/**
 * Makes controls visible in each text within `holder`, so that none can reverse its neighbours.
 * @param {Record<string, any>} holder
 */
function defuse(holder) {
  const controls = /(?![\t\n\r])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
  /** @param {string} control */
  const escape = (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`;
  for (const [key, value] of Object.entries(holder)) {
    if (typeof value === "string") holder[key] = value.replace(controls, escape);
    else if (value && typeof value === "object") defuse(value);
  }
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
function input(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** Leaves alone a field that has the text already: it may be half typed. @param {string} id @param {string} text */
function fill(id, text) {
  if (input(id).value !== text) input(id).value = text;
}

/** @param {(Node | string)[]} children */
const note = (...children) => element("p", "note", ...children);

/**
 * @param {string} key by which keepFocus() knows it again
 * @param {() => void} act @param {(Node | string)[]} children
 */
function button(key, act, ...children) {
  const made = element("button", "", ...children);
  made.dataset.key = key;
  made.onclick = act;
  return made;
}

/** Gives the focus back to a button that `redraw` replaces. @param {() => void} redraw */
function keepFocus(redraw) {
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  redraw();
  if (!focused || focused.isConnected) return;
  const all = [...document.querySelectorAll("button")];
  const key = focused.dataset.key;
  if (key) all.find((other) => other.dataset.key === key)?.focus({ preventScroll: true });
}

/** For each metric: what a share is a share of, and its weights in words.
 * @type {Record<Metric, [string, (weight: number) => string]>} */
const METRICS = {
  samples: ["the samples", (weight) => show.many(weight, "sample")],
  wall: ["the time", (weight) => show.time(weight / 1e6)],
  cpu: ["the CPU time", (weight) => `${show.time(weight / 1e6)} of CPU`],
  alloc: ["the bytes", (weight) => show.size(weight)],
  lock: ["the waiting", (weight) => `${show.time(weight / 1e6)} waited`],
  exception: ["the exceptions", (weight) => show.many(weight, "exception")],
  await: ["the awaiting", (weight) => `${show.time(weight / 1e6)} awaited`],
  heap: ["the heap", (weight) => show.size(weight)],
};

const show = {
  /** @param {number} value */
  count: (value) => Math.round(value).toLocaleString("en"),

  /** @param {number} value */
  number: (value) => value.toLocaleString("en", { maximumFractionDigits: 2 }),

  /** @param {number} value @param {string} noun */
  many: (value, noun) => `${show.count(value)} ${noun}${value === 1 ? "" : "s"}`,

  /** @param {number} part @param {number} whole */
  share(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
  },

  /** A weight in its unit. @param {number} value @param {Metric} metric */
  weight: (value, metric) => METRICS[metric][1](value),

  /** @param {number} part @param {number} whole @param {Metric} metric */
  part: (part, whole, metric) =>
    metric === "samples" && whole < FEW_SAMPLES ? show.count(part) : show.share(part, whole),

  /** What a share is a share of. @param {Metric} metric */
  whole: (metric) => METRICS[metric][0],

  /** @param {string} text */
  clipped(text) {
    const characters = [...text];
    return characters.length > LONGEST_TEXT
      ? `${characters.slice(0, LONGEST_TEXT).join("")}…`
      : text;
  },

  /** @param {number} seconds */
  time(seconds) {
    if (seconds < 1) return `${Number((seconds * 1000).toPrecision(3))} ms`;
    if (seconds < 600) return `${Number(seconds.toPrecision(3))} s`;
    return `${(seconds / 60).toFixed(1)} min`;
  },

  /** @param {number} bytes */
  size(bytes) {
    const step = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
    return `${(bytes / 1024 ** step).toFixed(step ? 1 : 0)} ${["B", "KB", "MB", "GB", "TB"][step]}`;
  },
};

/** @param {{clientX: number, clientY: number}} event @param {HTMLElement[]} lines */
function showTip(event, ...lines) {
  const tip = byId("tip");
  tip.replaceChildren(...lines);
  tip.hidden = false;
  tip.style.left = "0";
  const below = event.clientY + 18;
  const fits = below + tip.offsetHeight < innerHeight;
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, rightmost))}px`;
  tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 10}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

/** Shows which button of a group is chosen. @param {string} id @param {string} value */
function press(id, value) {
  for (const choice of byId(id).querySelectorAll("button")) {
    choice.setAttribute("aria-pressed", String(choice.value === value));
  }
}

/** @param {string} id @param {(value: string) => void} choose */
function onPress(id, choose) {
  for (const choice of byId(id).querySelectorAll("button")) {
    choice.onclick = () => choose(choice.value);
  }
}
