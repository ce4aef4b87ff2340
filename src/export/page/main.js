/* Starts the page of a trace or of a comparison. */
"use strict";

function followTheme() {
  const classes = document.documentElement.classList;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => classes.toggle("dark", prefersDark.matches);
  classes.toggle("dark", prefersDark.matches);
  byId("theme").onclick = () => classes.toggle("dark");
}

followTheme();
const pageData = JSON.parse(byId("data").textContent ?? "");
document.body.classList.add(pageData.diff ? "diff" : "trace");
if (pageData.diff) {
  new DiffPage(pageData);
} else {
  drawDiagnoses(pageData);
  new TracePage(chooseProcess(pageData));
}
