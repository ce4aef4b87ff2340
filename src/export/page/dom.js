/* Elements, numbers and the tooltip. Text from a trace only ever enters the page as a text node. */
/* exported byId, element, defuse, show, showTip, hideTip, press, onPress */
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
  weight: (value, metric) =>
    metric === "samples"
      ? show.many(value, "sample")
      : show.time(value / 1e6) + (metric === "cpu" ? " of CPU" : ""),

  /** @param {number} part @param {number} whole @param {Metric} metric */
  part: (part, whole, metric) =>
    metric === "samples" && whole < FEW_SAMPLES ? show.count(part) : show.share(part, whole),

  /** What a share is a share of. @param {Metric} metric */
  whole: (metric) => ({ samples: "the samples", wall: "the time", cpu: "the CPU time" })[metric],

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

/** @param {MouseEvent} event @param {HTMLElement[]} lines */
function showTip(event, ...lines) {
  const tip = byId("tip");
  tip.replaceChildren(...lines);
  tip.hidden = false;
  tip.style.left = "0";
  const below = event.clientY + 18;
  const fits = below + tip.offsetHeight < innerHeight;
  const rightmost = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.min(event.clientX + 12, rightmost)}px`;
  tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 10}px`;
}

function hideTip() {
  byId("tip").hidden = true;
}

/** Shows which button of a group is chosen. @param {string} id @param {string} value */
function press(id, value) {
  for (const button of byId(id).querySelectorAll("button")) {
    button.setAttribute("aria-pressed", String(button.value === value));
  }
}

/** @param {string} id @param {(value: string) => void} choose */
function onPress(id, choose) {
  for (const button of byId(id).querySelectorAll("button")) {
    button.onclick = () => choose(button.value);
  }
}
