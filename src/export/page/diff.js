/* The page of `ntrace diff`. Only a change beyond the noise gets a colour. */
/* exported DiffPage */
"use strict";

const [BEFORE, AFTER] = [0, 1];

/**
 * As much of a box's change as is beyond the noise. A box can hold the time of several methods, and
 * then one that grew may be outweighed by others that were not judged to have shrunk.
 * @param {number[]} sums
 */
function clearChange([, before, after, real]) {
  const all = after - before;
  return all > 0 ? Math.max(0, Math.min(real, all)) : Math.min(0, Math.max(real, all));
}

class DiffPage {
  /** @param {DiffData} data */
  constructor(data) {
    [data.diff, data.frames, data.lines].forEach(defuse);
    this.diff = data.diff;
    this.profile = new Profile(data);
    this.address = new Address({}, (view) => this.draw(view));
    this.explorer = new Explorer(this);
    onPress("side", (side) => this.address.change({ side }));

    const { conclusions, culprit, notes, metric, before, after } = this.diff;
    const [headline, ...rest] = conclusions;
    const runs = `${before.path} to ${after.path}`;
    document.title = `${runs} · ntrace diff`;
    byId("notes").append(
      element("section", culprit ? "alarm" : "", element("h2", "", headline), rest.join(" ")),
    );
    drawHead(data, "Difference", `in ${show.whole(metric)}, from ${runs}`, notes);
    this.drawTables();
  }

  drawTables() {
    const { methods, tests, test_durations, call_counts, call_durations, unit } = this.diff;
    const frames = new Map(this.profile.frames.map(({ name }, frame) => [name, frame]));
    /** @param {number} nanoseconds */
    const time = (nanoseconds) => show.time(nanoseconds / 1e9);
    const amount = { nanoseconds: time, bytes: show.size }[unit] ?? show.count;
    /** @param {string} title @param {Change[]} changes @param {(value: number) => string} format */
    const changed = (title, changes, format, remark = "") => {
      /** @param {Change} change */
      const cells = ({ name, before, after, verdict }) => {
        const frame = frames.get(name);
        const label = frame === undefined ? name : this.explorer.methodButton([frame, 0], title);
        const change = `${after < before ? "−" : "+"}${format(Math.abs(after - before))}`;
        const pill = element("span", `pill ${verdict}`, verdict);
        return [format(before), format(after), change, element("span", "", pill, " ", label)];
      };
      const columns = ["number wide", "number wide"];
      return table(title, ["Before", "After", "Change", "Name"], changes, cells, {
        remark,
        columns,
      });
    };
    byId("findings").append(
      changed("Methods", methods, amount, "Each with the framework's code that it calls"),
      changed("Under each test", tests, amount),
      changed("Durations of tests", test_durations, time),
      changed("Numbers of calls", call_counts, show.count),
      changed("Time in calls", call_durations, time),
    );
  }

  /** The widths, the two sides, and the part of the change that is beyond the noise.
   * @param {View} view @returns {Rule[]} */
  rulesFor(view) {
    /** @param {number} side @returns {Rule} */
    const only = (side) => (series) => Number(series.thread === side);
    /** @type {Rule} */
    const realChange = ({ thread, label }) =>
      label === "grew" || label === "shrank" ? (thread === AFTER ? 1 : -1) : 0;
    return [only(view.side === "before" ? BEFORE : AFTER), only(BEFORE), only(AFTER), realChange];
  }

  /** @type {Page["otherViews"]} */
  otherViews = () =>
    ["before", "after"].map((side) => ({ name: side, changes: { side, skip: "" } }));

  /** @param {View} view */
  draw(view) {
    const { metric } = this.diff;
    press("side", view.side === "before" ? "before" : "after");
    this.explorer.draw(view, {
      metric,
      paint(box, sums) {
        const [[, before, after], change] = [sums, clearChange(sums)];
        box.classList.add(change > 0 ? "grew" : change < 0 ? "shrank" : "same");
        box.style.setProperty("--change", String(Math.abs(change) / Math.max(before, after)));
      },
      describe: (sums) =>
        `from ${show.weight(sums[1], metric)} to ${show.weight(sums[2], metric)}` +
        (clearChange(sums) ? "" : "; no clear change"),
    });
  }
}
