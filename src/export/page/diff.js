/* The page of `ntrace diff`. Only a change beyond the noise gets a colour. */
/* exported DiffPage */
"use strict";

const [BEFORE, AFTER] = [0, 1];

class DiffPage {
  /** @param {DiffData} data */
  constructor(data) {
    [data.diff, data.frames].forEach(defuse);
    this.diff = data.diff;
    this.profile = new Profile(data);
    const address = new Address({}, (view) => this.draw(view));
    this.explorer = new Explorer(this.profile, address);
    onPress("side", (side) => address.change({ side }));
    this.drawHeader(data);
    this.drawTables();
  }

  /** @param {DiffData} data */
  drawHeader({ diff, pruned, version }) {
    const [headline, ...rest] = diff.conclusions;
    const notes = [...diff.notes, ...(pruned ? [PRUNED_NOTE] : [])];
    document.title = `${diff.before.path} to ${diff.after.path} · ntrace diff`;
    byId("title").textContent = "Difference";
    byId("facts").textContent =
      `in ${show.whole(diff.metric)}, from ${diff.before.path} to ${diff.after.path}`;
    byId("notes").append(
      element("section", diff.culprit ? "alarm" : "", element("h2", "", headline), rest.join(" ")),
      ...notes.map((note) => element("p", "note", note)),
    );
    byId("footer").textContent = `Made by ntrace ${version}`;
  }

  drawTables() {
    const { methods, tests, test_durations, unit } = this.diff;
    const frames = new Map(this.profile.frames.map((frame) => [frame.name, frame]));
    /** @param {number} nanoseconds */
    const time = (nanoseconds) => show.time(nanoseconds / 1e9);
    const amount = { nanoseconds: time, bytes: show.size }[unit] ?? show.count;
    /** @param {string} title @param {Change[]} changes @param {(value: number) => string} format */
    const table = (title, changes, format) => ({
      title,
      headings: ["Before", "After", "Change", "Name"],
      rows: changes.map(({ name, before, after, verdict }) => {
        const frame = frames.get(name);
        const change = `${after < before ? "−" : "+"}${format(Math.abs(after - before))}`;
        const pill = element("span", `pill ${verdict}`, verdict);
        const label = element(
          "span",
          "",
          pill,
          " ",
          frame ? this.explorer.methodButton(frame) : name,
        );
        return [format(before), format(after), change, label];
      }),
    });
    const tables = [
      {
        ...table("Methods", methods, amount),
        remark: "Each with the framework's code that it calls",
      },
      table("Under each test", tests, amount),
      table("Durations of tests", test_durations, time),
    ];
    byId("findings").append(...tables.filter(({ rows }) => rows.length).map(tableCard));
  }

  /** @param {View} view */
  draw(view) {
    const { metric } = this.diff;
    const shown = view.side === "before" ? BEFORE : AFTER;
    /** @param {number} side @returns {Rule} */
    const only = (side) => (series) => Number(series.thread === side);
    /** @type {Rule} */
    const realChange = ({ thread, label }) =>
      label === "grew" || label === "shrank" ? (thread === AFTER ? 1 : -1) : 0;
    press("side", shown === BEFORE ? "before" : "after");
    this.explorer.draw(view, () => [only(shown), only(BEFORE), only(AFTER), realChange], {
      metric,
      paint(box, [, before, after, change]) {
        box.classList.add(change > 0 ? "grew" : change < 0 ? "shrank" : "same");
        box.style.setProperty("--change", String(Math.abs(change) / Math.max(before, after)));
      },
      describe: ([, before, after, change]) =>
        `from ${show.weight(before, metric)} to ${show.weight(after, metric)}` +
        (change ? "" : ", within the noise"),
    });
  }
}
