/* What the pages of a trace and of a comparison share: the search, the flame graph and the keys. */
/* exported Explorer */
"use strict";

/**
 * @typedef {object} Page
 * @property {Profile} profile
 * @property {Address} address
 * @property {(view: View) => Rule[]} rulesFor
 * @property {(view: View) => {name: string, changes: Partial<View>}[]} otherViews where else to
 *   look for a method, the nearest first
 */

class Explorer {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    /** @type {Profile | null} */
    this.withoutCallers = null;
    this.flame = new Flame(page.profile, page.address.change);
    this.listen();
  }

  listen() {
    const { address } = this.page;
    const [search, skip] = [input("search"), input("skip")];
    onPress("direction", (direction) => address.change({ direction, zoom: "" }));
    skip.onchange = () => address.change({ skip: skip.checked ? "1" : "", zoom: "" });
    // Back steps over a whole search, not over each letter of it.
    search.oninput = () =>
      address.change({ search: search.value, method: "" }, Boolean(address.view.search));
    byId("reset").onclick = () => {
      unfolded.clear();
      address.reset();
    };
    addEventListener("keydown", (event) => {
      const { zoom, method } = address.view;
      const isInSearch = event.target === search;
      if (event.key === "Escape") {
        const isZoomed = !isInSearch && (zoom || method);
        address.change({ method: "", ...(isZoomed ? { zoom: "" } : { search: "" }) });
        search.blur();
      } else if (event.key === "Enter" && isInSearch) {
        this.reveal({});
      } else if (event.key === "/" && !isInSearch) {
        event.preventDefault();
        search.focus();
        search.select();
      }
    });
  }

  /** The sums that the graph shows. @param {View} view */
  drawnSums(view) {
    const { profile } = this.page;
    const drawn = view.skip ? (this.withoutCallers ??= profile.withoutFrameworkCallers()) : profile;
    return new Sums(drawn, this.page.rulesFor(view));
  }

  /**
   * Returns the sums of the whole stacks, which "Skip framework callers" does not change.
   * @param {View} view @param {Look} look
   */
  draw(view, look) {
    const { profile } = this.page;
    const drawn = this.drawnSums(view);
    const sums = view.skip ? this.drawnSums({ ...view, skip: "" }) : drawn;
    const matches = profile.search(view);
    const found = matches ? sums.weightWith(matches) : 0;
    const share = `${show.share(found, sums.weight)} of ${show.whole(look.metric)}`;
    fill("search", profile.frames.find(({ name }) => name === view.method)?.short ?? view.search);
    input("skip").checked = Boolean(view.skip);
    press("direction", view.direction);
    byId("matches").textContent = matches ? (found ? share : "No match") : "";
    this.flame.draw(drawn, view, matches, look);
    const place = matches && !this.flame.lit() && this.locate(view, matches);
    if (place) {
      const text = found ? "Show" : `Found ${place.name}`;
      byId("matches").append(button("reveal", () => this.reveal({}), text));
    }
    return { sums, matches };
  }

  /** The nearest view that has a box for one of `matches`. @param {View} view @param {boolean[]} matches */
  locate(view, matches) {
    const here = [{}, { skip: "" }].map((changes) => ({ name: "", changes }));
    for (const { name, changes } of [...here, ...this.page.otherViews(view)]) {
      const sums = this.drawnSums({ ...view, ...changes });
      if (sums.weightWith(matches)) return { name, changes, sums };
    }
    return null;
  }

  /** Changes the view, and then as much more as it takes to see a match. @param {Partial<View>} changes */
  reveal(changes) {
    const { address, profile } = this.page;
    address.change(changes);
    const matches = profile.search(address.view);
    const place = matches && !this.flame.lit() && this.locate(address.view, matches);
    if (place) {
      const zoom = this.flame.zoomFor(place.sums, address.view, matches);
      address.change({ ...place.changes, zoom }, "method" in changes);
    }
    byId("flame-section").scrollIntoView({ block: "nearest" });
    this.flame.lit()?.scrollIntoView({ block: "nearest" });
    if (document.activeElement === document.body) this.flame.lit()?.focus();
  }

  /**
   * A method's name, which picks it out.
   * @param {Call} call @param {string} list where it is, for keepFocus()
   */
  methodButton([frame, line], list) {
    const { address, profile } = this.page;
    const { name, short, kind, hasTwin } = profile.frames[frame];
    const pick = () =>
      this.reveal({ method: address.view.method === name ? "" : name, search: "" });
    const made = button(`${list} ${frame} ${line}`, pick, element("code", kind, short));
    const place = profile.data.lines[line];
    const twin = hasTwin && list === "Methods" ? name.slice(name.indexOf("!") + 1) : "";
    made.append(" ", element("small", "faint", place ? `at ${place}` : twin));
    made.title = name;
    return made;
  }
}
