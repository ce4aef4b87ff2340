// Drives a headless browser for test_browser.py: `node browser.js chromium|firefox SCENARIO,... FILE`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const TIMEOUT = 60000;

const root = (page) => page.locator(".frame").first().textContent();
const box = (page, name) => page.locator(".frame").getByText(name, { exact: true });
const width = async (page, name) => (await box(page, name).boundingBox()).width;
const methods = (page) => page.locator("#method-rows code").allTextContents();
const text = (page, selector) => page.locator(selector).innerText();
const retype = async (page, selector, keys) => {
  await page.locator(selector).selectText();
  await page.keyboard.type(keys);
};
/** In Firefox, the page's security policy forbids the eval() of page.waitForFunction(). */
const until = async (page, expression) => {
  const deadline = Date.now() + TIMEOUT;
  while (!(await page.evaluate(expression))) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${expression}`);
    await page.evaluate("new Promise(requestAnimationFrame)");
  }
};
const background = (page) => page.evaluate("getComputedStyle(document.body).backgroundColor");

const scenarios = {
  /** The page of story.phases(). */
  async phases(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.equal(await root(page), "400 samples");
    assert.deepEqual((await methods(page)).slice(0, 3).sort(), [
      "App.Load",
      "App.Save",
      "App.Step",
    ]);
    assert.match(await text(page, "#threads"), /Thread 7\s*waiting for 399 ms/);
    assert.match(await text(page, "#findings"), /App.Oops\nit broke\nin App.Solve/);

    const full = await width(page, "App.Main");
    assert.ok(Math.abs((await width(page, "App.Solve")) - full / 2) < 1);
    await box(page, "App.Solve").click();
    assert.equal(await width(page, "App.Step"), full);
    assert.equal(await box(page, "App.Load").count(), 0);
    await page.keyboard.press("Escape");
    assert.equal(await box(page, "App.Load").count(), 1);

    await page.keyboard.press("/");
    await page.keyboard.type("app.S");
    assert.equal(await page.locator("#matches").textContent(), "75.0% of the samples");
    assert.equal(await page.locator(".frame.match").count(), 3);
    assert.deepEqual(await methods(page), ["App.Step", "App.Save", "App.Solve"]);
    await page.click("#reset");

    await page.click("#state [value=all]");
    assert.equal(await root(page), "800 samples");
    await page.selectOption("#thread", { label: "Thread 7, 0.0% running" });
    assert.deepEqual(await methods(page), ["App.Idle", "App.Worker"]);
    await page.click("#reset");

    const plot = await page.locator("#lanes").boundingBox();
    await page.mouse.move(plot.x + 0.8 * plot.width, plot.y + 20);
    await page.mouse.down();
    await page.mouse.move(plot.x + 0.9 * plot.width, plot.y + 20);
    await page.mouse.up();
    assert.deepEqual(await methods(page), ["App.Save", "App.Main"]);
    assert.ok(Math.abs(parseInt(await root(page)) - 41) <= 2);
    await page.getByRole("button", { name: "warm" }).click();
    assert.deepEqual(await methods(page), ["App.Step", "App.Main", "App.Solve"]);
    await retype(page, "#to", "0.05");
    await page.keyboard.press("Enter");
    assert.deepEqual(await methods(page), ["App.Load", "App.Main"]);
    await page.click("#reset");

    await page.click("#direction [value=up]");
    assert.equal(await box(page, "App.Main").count(), 3);

    const light = await background(page);
    await page.click("#theme");
    assert.notEqual(await background(page), light);
  },

  async theme(page, file) {
    await page.goto(pathToFileURL(file).href);
    const light = await background(page);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("html.dark");
    assert.notEqual(await background(page), light);
  },

  /** This and the next three are of story.phases() too. */
  async address(page, file) {
    const state = async () => [
      await root(page),
      await methods(page),
      await page.locator("#focus").textContent(),
      ...(await Promise.all(["#search", "#thread", "#from"].map((id) => page.inputValue(id)))),
    ];
    await page.goto(pathToFileURL(file).href);
    const first = await state();
    await page.selectOption("#thread", "4242");
    await page.getByRole("button", { name: "warm" }).click();
    await box(page, "App.Solve").click();
    const zoomed = await state();
    await page.locator("#search").pressSequentially("step");
    const [searched, address] = [await state(), await page.evaluate("location.href")];
    assert.notDeepEqual(searched, zoomed);

    await page.reload();
    assert.deepEqual(await state(), searched);
    await page.evaluate("history.back()");
    await until(page, "document.getElementById('search').value === ''");
    assert.deepEqual(await state(), zoomed);

    await page.goto("about:blank");
    await page.goto(address);
    assert.deepEqual(await state(), searched);
    await page.click("#direction [value=up]");
    await page.click("#order [value=total]");
    await page.click("#reset");
    assert.deepEqual(await state(), first);
    assert.equal(await page.evaluate("location.hash"), "");

    await page.goto("about:blank");
    await page.goto(`${pathToFileURL(file).href}#metric=x&thread=1&zoom=99.x&from=x&direction=x`);
    assert.deepEqual((await state()).slice(0, 3), first.slice(0, 3));
  },

  async figures(page, file) {
    await page.goto(pathToFileURL(file).href);
    const whole = await text(page, "#tiles");
    assert.match(whole, /Samples\s800\s.*Collections\s1\s0.5 ms paused.*Exceptions\s1\s/s);
    assert.match(await text(page, "#findings"), /0.5 ms\s+at 0.150 s/);
    const plot = await page.locator("#lanes").boundingBox();
    const length = Number(await page.inputValue("#to"));
    await page.mouse.move(plot.x + (0.1503 / length) * plot.width + 2, plot.y + 20);
    assert.match(await text(page, "#tip"), /A GC pause of 0.5 ms/);

    await retype(page, "#to", "0.05");
    await page.keyboard.press("Enter");
    assert.match(
      await text(page, "#tiles"),
      /Samples\s10[0-2]\s.*Collections\s0\s.*Exceptions\s0\s/s,
    );
    assert.doesNotMatch(await text(page, "#findings"), /App.Oops|at 0.150 s/);
    await retype(page, "#from", "0.2");
    await page.keyboard.press("Tab");
    await page.keyboard.type("0.3\n");
    assert.deepEqual(
      [await page.inputValue("#from"), await page.inputValue("#to")],
      ["0.2", "0.3"],
    );
    await page.click("#reset");

    await page.selectOption("#thread", "7");
    assert.match(
      await text(page, "#tiles"),
      /Samples\s400\s.*Collections, all threads.*Exceptions\s0\s/s,
    );
    await page.click("#reset");
    await page.getByRole("button", { name: "App.Oops" }).click();
    assert.equal(await root(page), "1 exception");
    assert.deepEqual(await methods(page), ["App.Solve", "App.Main"]);
  },

  async keyboard(page, file) {
    const focused = () => page.evaluate("document.activeElement.textContent");
    await page.goto(pathToFileURL(file).href);
    await page.keyboard.press("/");
    await page.keyboard.type("idle");
    assert.match(await text(page, "#matches"), /No match\s*Found under All/);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    assert.equal(await text(page, "#matches"), "50.0% of the samples");
    await page.keyboard.press("/");
    await page.keyboard.press("Escape");
    assert.equal(await page.evaluate("document.activeElement.id"), "");
    assert.equal(await text(page, "#matches"), "");

    await page.locator("#method-rows button", { hasText: "App.Load" }).focus();
    await page.keyboard.press("Enter");
    assert.equal(await focused(), "App.Load");
    await page.locator(".frame").first().focus();
    await page.keyboard.press("Tab");
    assert.match(await text(page, "#tip"), /^App.Main/);
  },

  async narrow(page, file) {
    await page.goto(pathToFileURL(file).href);
    for (const width of [1024, 400]) {
      await page.setViewportSize({ width, height: 800 });
      await until(page, `innerWidth === ${width}`);
      await until(page, "document.documentElement.scrollWidth <= innerWidth");
    }
  },

  /** Save and SaveAll, and then a hang beside an idle thread of the framework. */
  async hang(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.equal(await root(page), "400 samples");
    assert.equal((await methods(page))[0], "App.Stuck");
    await page.check("#idle");
    assert.equal(await root(page), "800 samples");
    await page.uncheck("#idle");
    await page.locator("#method-rows").getByText("App.Save", { exact: true }).click();
    assert.equal(await text(page, "#matches"), "2.5% of the samples");
    assert.equal(await page.locator(".frame.match").count(), 1);
  },

  /** The workload `costs`. */
  async metrics(page, file) {
    await page.goto(pathToFileURL(file).href);
    const leaders = { alloc: "Costs.Allocate", lock: "Costs.ReadCache", exception: "Costs.Fail" };
    for (const [metric, method] of Object.entries(leaders)) {
      await page.click(`#state [value=${metric}]`);
      assert.ok((await box(page, method).count()) >= 2);
      const ratio = (await width(page, "Costs.Heavy")) / (await width(page, "Costs.Light"));
      assert.ok(ratio > 1.5 && ratio < 6, `${metric}: ${ratio}`);
    }
    await page.click("#state [value=await]");
    assert.match(await root(page), /s awaited/);
    assert.match(await text(page, "#lane-names"), /Heap after GC/);
  },

  /** Step takes three times as long, and Load a little longer by chance. */
  async diff(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await text(page, "#notes"), /^App.Step grew/);
    assert.deepEqual(await page.locator(".frame.grew").allTextContents(), [
      await root(page),
      "App.Main",
      "App.Step",
    ]);
    const after = await width(page, "App.Step");
    await page.click("#side [value=before]");
    assert.ok((await width(page, "App.Step")) < after);
    assert.match(await text(page, "#findings"), /grew\s+App.Step.*noise\s+App.Load/s);
  },

  /** The page of the Target's scenario `awkward`. */
  async names(page, file) {
    await page.goto(pathToFileURL(file).href);
    await page.click("#state [value=all]");
    await page.fill("#search", "</script><b>");
    assert.deepEqual(await methods(page), ["dynamicClass.</script><b>"]);
    await page.locator(".frame.match").first().hover();
    assert.match(await text(page, "#tip"), /^dynamicClass\.<\/script><b>\n/);
    await page.fill("#search", "");

    const [samples, boxes] = [await root(page), await page.locator(".frame.framework").count()];
    const table = await text(page, "#methods");
    await page.check("#skip");
    assert.equal(await root(page), samples);
    assert.notEqual(await page.locator(".frame.framework").count(), boxes);
    assert.equal(await text(page, "#methods"), table);
  },

  /** The page of cpu_story.sampled_by_kernel(). */
  async cpu(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.equal(await root(page), "400 ms of CPU");
    assert.deepEqual((await methods(page)).slice(0, 4), [
      "App.Solve",
      "libc!memcpy",
      "libclrjit!compile",
      "[kernel]",
    ]);
    assert.match(await text(page, "#source"), /180 samples by the kernel/);
    assert.equal(await box(page, "libc!start").count(), 0);
    await page.selectOption("#thread", { label: "Thread 9 (.NET Tiered Com), 60 ms of CPU" });
    assert.equal(await root(page), "60 ms of CPU");
    await page.click("#reset");

    await page.click("#state [value=all]");
    assert.equal(await root(page), "800 samples");
    assert.match(await text(page, "#source"), /favour safe points/);
  },

  /** The page of job_story.build_and_test(). */
  async job(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.equal(await page.locator("#process-rows tr").count(), 5);
    assert.match(await text(page, "#job"), /git log <b>.*killed by SIGPIPE/s);
    const bars = page.locator(".lifetime i");
    const [whole, host] = [await bars.nth(0).boundingBox(), await bars.nth(2).boundingBox()];
    assert.ok(Math.abs(host.width - whole.width / 2) < 1);
    assert.deepEqual(await methods(page), ["App.Pay", "App.Main"]);

    await page.getByRole("link", { name: "dotnet 20" }).click();
    await box(page, "App.Build").waitFor();
    assert.match(await page.locator("#job [aria-current]").innerText(), /dotnet 20/);
    await page.evaluate("history.back()");
    await box(page, "App.Pay").waitFor();
  },

  async diagnosis(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await text(page, "#diagnoses"), /App30 \(pid 30\) was killed\n.*lack of memory/);
  },

  async deadlock(page, file) {
    await page.goto(pathToFileURL(file).href);
    const groups = await page.locator("#threads summary").allTextContents();
    for (const group of groups.slice(0, 2)) {
      assert.match(group, /on a lockProgram\.(Debit|Credit)in Lock\.Enter/);
    }
    assert.match(await text(page, "#tiles"), /2 still waiting/);
  },

  async awaits(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await text(page, "#findings"), /3\t.*\tProgram\.AwaitReply/);
  },

  async hint(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await text(page, "#hints"), /on no stack.*TplEventSource/);
  },

  async shout(page, file) {
    await page.goto(pathToFileURL(file).href);
    const findings = await text(page, "#findings");
    assert.match(findings, /\\u202egnp\.exe\\u009b\\u2066x{200,300}…/);
  },

  async empty(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await text(page, "#notes"), /no samples/);
    assert.ok(await page.locator("#flame-section").isHidden());
  },

  /** A file of the scenario `awkward`. speedscope draws on a canvas, but its table is text. */
  async speedscope(page, file) {
    await page.goto(import.meta.resolve("speedscope/dist/release/index.html"));
    await page.setInputFiles("input[type=file]", file);
    await page.getByText("Sandwich").click();
    await page
      .getByText(/Program\.Burn|Thread\.Join/)
      .first()
      .waitFor();
  },
};

const which = (program) => execFileSync("which", [program]).toString().trim();
const browsers = {
  chromium: () =>
    chromium.launch({
      executablePath: process.env.CHROMIUM ?? which("chromium"),
      args: ["--disable-quic", "--enable-unsafe-swiftshader"],
    }),
  // This channel drives an unpatched Firefox, through WebDriver BiDi. From 1.65 on, Playwright
  // sends it a command that Debian's Firefox lacks.
  firefox: () => firefox.launch({ channel: "moz-firefox", executablePath: which("firefox-esr") }),
};

const [name, scenario, file] = process.argv.slice(2);
const browser = await browsers[name]();
try {
  const page = await browser.newPage({ viewport: { width: 1300, height: 1000 } });
  const faults = [];
  page.setDefaultTimeout(TIMEOUT);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => /^https?:/.test(request.url()) && faults.push(request.url()));
  for (const name of scenario.split(",")) {
    await page.goto("about:blank");
    await scenarios[name](page, file);
  }
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
