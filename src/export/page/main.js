/* Starts the page of a trace or of a comparison. */
"use strict";

function followTheme() {
  const classes = document.documentElement.classList;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => classes.toggle("dark", prefersDark.matches);
  // The window's name outlasts the reload that comes with a choice of process.
  classes.toggle(
    "dark",
    /^(dark|light)$/.test(window.name) ? window.name === "dark" : prefersDark.matches,
  );
  byId("theme").onclick = () => (window.name = classes.toggle("dark") ? "dark" : "light");
}

followTheme();
listenForArrows();
// What takes the focus stops short of the filters, which stay at the top of the window.
new ResizeObserver(([{ target }]) =>
  document.body.style.setProperty("--filters", `${target.clientHeight}px`),
).observe(byId("filters"));
const pageData = JSON.parse(byId("data").textContent ?? "");
document.body.classList.add(pageData.diff ? "diff" : "trace");
if (pageData.diff) new DiffPage(pageData);
else new TracePage(...drawJob(pageData));
