/* What the pages of a trace and of a comparison share: the search, the flame graph and the keys. */
/* exported Explorer */
"use strict";

class Explorer {
  /** @param {Profile} profile @param {Address} address */
  constructor(profile, address) {
    this.profile = profile;
    this.address = address;
    /** @type {Profile | null} */
    this.withoutCallers = null;
    this.flame = new Flame(profile, address.change);
    this.listen();
  }

  listen() {
    const { address } = this;
    const [search, skip] = [input("search"), input("skip")];
    onPress("direction", (direction) => address.change({ direction, zoom: "" }));
    skip.onchange = () => address.change({ skip: skip.checked ? "1" : "", zoom: "" });
    // Back steps over a whole search, not over each letter of it.
    search.oninput = () =>
      address.change({ search: search.value, method: "" }, Boolean(address.view.search));
    byId("reset").onclick = () => address.reset();
    addEventListener("keydown", (event) => {
      if (event.key === "Escape" && event.target === search) {
        address.change({ search: "", method: "" });
        search.blur();
      } else if (event.key === "Escape") {
        address.change({ zoom: "" });
      } else if (event.key === "/" && event.target !== search) {
        event.preventDefault();
        search.select();
      }
    });
  }

  /**
   * Returns the sums of the whole stacks, which "Skip framework callers" does not change.
   * @param {View} view @param {(profile: Profile) => Rule[]} rulesFor @param {Look} look
   */
  draw(view, rulesFor, look) {
    const sums = new Sums(this.profile, rulesFor(this.profile));
    const matches = this.profile.search(view);
    const found = matches ? sums.weightWith(matches) : 0;
    const picked = this.profile.frames.find(({ name }) => name === view.method);
    const text = picked?.short ?? view.search;
    let drawn = sums;
    if (view.skip) {
      this.withoutCallers ??= this.profile.withoutFrameworkCallers();
      drawn = new Sums(this.withoutCallers, rulesFor(this.withoutCallers));
    }
    if (input("search").value !== text) input("search").value = text;
    input("skip").checked = Boolean(view.skip);
    press("direction", view.direction);
    const share = `${show.share(found, sums.weight)} of ${show.whole(look.metric)}`;
    byId("matches").textContent = matches ? (found ? share : "No match") : "";
    this.flame.draw(drawn, view, matches, look);
    return { sums, matches, found };
  }

  /** A method's name, which picks it out. @param {Profile["frames"][0]} frame */
  methodButton({ name, short, kind, hasTwin }) {
    const pick = () => {
      this.address.change({ method: this.address.view.method === name ? "" : name, search: "" });
      byId("flame-section").scrollIntoView({ block: "nearest" });
    };
    const made = button(name, pick, element("code", kind, short));
    if (hasTwin) made.append(element("span", "faint twin", name.slice(name.indexOf("!") + 1)));
    made.title = name;
    return made;
  }
}
