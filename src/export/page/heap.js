/* The tables of a heap snapshot, which take the places of those of code and of methods. */
/* exported drawHeap */
"use strict";

const FIRST_TYPES = 15;

/** @param {PageData["report"]["heap"]} heap @param {Explorer} explorer */
function drawHeap(heap, explorer) {
  if (!heap) return;
  const frames = new Map(explorer.page.profile.frames.map(({ name }, frame) => [name, frame]));
  /** @param {typeof heap.holdings[0]} holding */
  const holdingCells = ({ type, text, held_by, also_held_by }) => {
    const paths = [`held by ${held_by}`, also_held_by ? `and also by ${also_held_by}` : ""];
    const lines = paths.map((path) => element("div", "faint", path));
    const pick = () => explorer.reveal({ method: type, search: "" });
    return [button(`holding ${held_by}`, pick, text, ...lines)];
  };
  /** @param {typeof heap.types[0]} type */
  const typeCells = ({ name, short, count, bytes, retained_bytes }) => {
    const frame = frames.get(name);
    return [
      show.count(count),
      show.size(bytes),
      retained_bytes === null ? "-" : show.size(retained_bytes),
      frame === undefined ? element("code", "", short) : explorer.methodButton([frame, 0], "Types"),
    ];
  };
  byId("places").replaceChildren(
    table("Who holds the heap", ["Objects, and their holder"], heap.holdings, holdingCells, {
      remark: heap.memory ?? "",
      first: heap.holdings.slice(0, FIRST_PLACES),
    }),
  );
  byId("methods").replaceChildren(
    table("Types", ["Objects", "Size", "Retained", "Type"], heap.types, typeCells, {
      remark: "Retained is what would be freed with them",
      first: heap.types.slice(0, FIRST_TYPES),
    }),
  );
}
