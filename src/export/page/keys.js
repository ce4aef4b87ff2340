/* A graph or a list of the class "arrows" is one stop for Tab, and the arrow keys move within it. */
/* exported listenForArrows */
"use strict";

/** @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** @returns {HTMLElement[]} all that is in a group with the focus */
function peersOfFocus() {
  const group = document.activeElement?.closest(".arrows");
  return /** @type {HTMLElement[]} */ ([...(group?.querySelectorAll("a, button") ?? [])]);
}

/** The nearest in the same row, or else the nearest above or below. @param {KeyboardEvent} event */
function followArrow(event) {
  const peers = peersOfFocus();
  if (!ARROWS[event.key] || event.altKey || event.metaKey || !peers.length) return;
  const [right, down] = ARROWS[event.key];
  const from = /** @type {Element} */ (event.target).getBoundingClientRect();
  const ways = peers.flatMap((peer) => {
    const to = peer.getBoundingClientRect();
    const ahead = right * (to.left - from.left) + down * (to.top - from.top);
    const gap = Math.max(0, to.left - from.left - 1, from.left + 1 - to.right);
    // Beneath a box, only what it calls counts.
    const isAside = right
      ? Math.abs(to.top - from.top) > 4
      : down > 0 && gap && peer.matches(".frame");
    return ahead > 1 && !isAside ? [{ peer, ahead, gap }] : [];
  });
  event.preventDefault();
  ways.sort((a, b) => Math.round(a.ahead - b.ahead) || a.gap - b.gap)[0]?.peer.focus();
}

function listenForArrows() {
  addEventListener("keydown", followArrow);
  addEventListener("focusin", ({ target }) =>
    peersOfFocus().forEach((peer) => (peer.tabIndex = peer === target ? 0 : -1)),
  );
}
