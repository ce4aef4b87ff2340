// Drives a headless browser for test_browser.py: `node browser.js chromium|firefox`. Each line of its
// input is a scenario and a file, in JSON. It answers each with what went wrong, or with "".
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const TIMEOUT = 60000;

const root = (page) => page.locator(".frame").first().textContent();
const box = (page, name) => page.locator(".frame").getByText(name, { exact: true });
const width = async (page, name) => (await box(page, name).boundingBox()).width;
const methods = (page) => page.locator("#methods tbody code").allTextContents();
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
const focused = (page) => page.evaluate("document.activeElement.textContent");
const pick = (page, list, name) =>
  page.locator(`${list} button`).getByText(name, { exact: true }).first().click();
/** The texts of the elements that the eye can find: in the window, and under nothing else. */
const inSight = (locator) =>
  locator.evaluateAll((all) =>
    all.flatMap((one) => {
      const { left, top } = one.getBoundingClientRect();
      return one.contains(one.ownerDocument.elementFromPoint(left + 2, top + 4))
        ? one.textContent
        : [];
    }),
  );
const lit = (page) => inSight(page.locator(".frame.match"));
const background = (page) => page.evaluate("getComputedStyle(document.body).backgroundColor");

const scenarios = {
  /** The page of story.phases(). */
  async phases(page) {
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
    await page.reload();
    assert.notEqual(await background(page), light);
    await page.evaluate("window.name = ''");
  },

  async theme(page) {
    const light = await background(page);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("html.dark");
    assert.notEqual(await background(page), light);
    await page.emulateMedia({ colorScheme: "light" });
  },

  /** This and the next three are of story.phases() too. */
  async address(page, file) {
    const state = async () => [
      await root(page),
      await methods(page),
      await page.locator("#focus").textContent(),
      ...(await Promise.all(["#search", "#thread", "#from"].map((id) => page.inputValue(id)))),
    ];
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
    await page.click("#methods [value=total]");
    await page.click("#reset");
    assert.deepEqual(await state(), first);
    assert.equal(await page.evaluate("location.hash"), "");

    await page.goto("about:blank");
    await page.goto(`${pathToFileURL(file).href}#metric=x&thread=1&zoom=99.x&from=x&direction=x`);
    assert.deepEqual((await state()).slice(0, 3), first.slice(0, 3));
  },

  async figures(page) {
    const whole = await text(page, "#tiles");
    assert.match(whole, /Samples\s800\s.*Collections\s1\s0.5 ms paused.*Exceptions\s1\s/s);
    assert.match(await text(page, "#findings"), /0.5 ms\s+at 0.150 s/);
    const plot = await page.locator("#lanes").boundingBox();
    const length = Number(await page.getAttribute("#to", "placeholder"));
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

  async keyboard(page) {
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

    await page.locator("#methods button", { hasText: "App.Load" }).focus();
    await page.keyboard.press("Enter");
    assert.equal((await focused(page)).trim(), "App.Load");
    await page.locator(".frame").first().focus();
    await page.keyboard.press("ArrowDown");
    assert.match(await text(page, "#tip"), /^App.Main/);
  },

  async narrow(page) {
    for (const width of [1024, 400]) {
      await page.setViewportSize({ width, height: 800 });
      await until(page, `innerWidth === ${width}`);
      await until(page, "document.documentElement.scrollWidth <= innerWidth");
    }
  },

  /** Save and SaveAll, and then a hang beside an idle thread of the framework. */
  async hang(page) {
    assert.equal(await root(page), "400 samples");
    assert.equal((await methods(page))[0], "App.Stuck");
    await page.check("#idle");
    assert.equal(await root(page), "800 samples");
    await page.uncheck("#idle");
    await pick(page, "#methods", "App.Save");
    assert.equal(await text(page, "#matches"), "2.5% of the samples");
    assert.equal(await page.locator(".frame.match").count(), 1);
  },

  /** The workload `costs`. */
  async metrics(page) {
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

  /** The page of a heap, most of which is of the class Subscriber. */
  async heap(page) {
    assert.match(
      await text(page, "#tiles"),
      /^Live heap\s+[\d.]+ MB\s+[\d,]+ objects; paused[^\n]*$/,
    );
    assert.match(await text(page, "#places"), /2,000 Subscriber.*held by static Prices.Changed →/s);
    assert.ok((await width(page, "Subscriber")) > 0.7 * (await width(page, await root(page))));
    await pick(page, "#methods", "Subscriber");
    assert.deepEqual(await lit(page), ["Subscriber"]);
  },

  /** Step takes three times as long, and Load a little longer by chance. */
  async diff(page) {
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
  async names(page) {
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
  async cpu(page) {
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
  async job(page) {
    assert.equal(await page.locator("#job tbody tr").count(), 5);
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

  /** The page of hung_job(). */
  async untraced(page) {
    const rows = await page.locator("#job tbody tr").allInnerTexts();
    const expected = [
      /^sh 10.*No trace: not \.NET.*still running$/s,
      /^dotnet 20.*No trace: it is the SDK's/s,
      /^App 4242[^]*\thung for \d/,
      /^Lost 40.*No trace among these files/s,
      /^Tool 50.*exit 0$/s,
      /^Tool 60.*exit 3$/s,
    ];
    assert.equal(rows.length, expected.length);
    rows.forEach((row, i) => assert.match(row, expected[i]));
    assert.equal(await page.locator("#job a").count(), 3);
    await scenarios.hung(page);

    await page.getByRole("link", { name: "Tool 60" }).click();
    await box(page, "App.Fail").waitFor();
    assert.match(await text(page, ".headline"), /exit 3\s+trace complete/);
    await page.getByRole("link", { name: "Tool 50" }).click();
    await box(page, "App.Pass").waitFor();
    assert.equal(await page.locator(".headline .failed").count(), 0);
  },

  async hung(page) {
    assert.match(await text(page, ".headline"), /hung for \d\S*\s+trace complete/);
  },

  /** The page of test_inspections.hostile_labels(). */
  async inspection(page) {
    assert.match(await text(page, "#chains"), /thread 7 waits at B\.cs:7 .*\(<\/script><b>/);
    assert.match(await text(page, "#inspected"), /read from memory at 4/);
    assert.equal(await page.locator("#chains *, .alarm code *").count(), 0);
  },

  async unexplained(page) {
    assert.match(await text(page, ".headline"), /in a hung job\s+trace complete/);
  },

  /** The page of hung_job(), for one of its processes only. */
  async leftOut(page) {
    assert.match(await text(page, "#job"), /Tool 50.*Not in this page: report on \S*50\.nettrace/s);
  },

  /** Every name is there in full, and every figure is on one line. */
  async phone(page) {
    await page.setViewportSize({ width: 390, height: 800 });
    await until(page, "innerWidth === 390 && document.documentElement.scrollWidth <= 390");
    const cut = await page
      .locator("th, td, td *, summary, .stack *")
      .evaluateAll((all) =>
        all
          .filter((one) => one.scrollWidth > one.clientWidth + 1 && one.clientWidth)
          .map((one) => one.textContent),
      );
    assert.deepEqual(cut, []);
    const name = await page.locator("#methods td:has(code)").first().boundingBox();
    assert.ok(name.width > 200, `${name.width} pixels for a name`);
  },

  /** The page of lines(). */
  async lines(page) {
    const findings = await text(page, "#findings");
    assert.match(
      findings,
      /4\tOops\nit broke\n3 in Cart.Pay at Cart.cs:11\n1 in Cart.Pay at Cart.cs:14/,
    );
    assert.match(await text(page, "#threads"), /Cart.Pay at Cart.cs:20[^]*Shop.Run at Shop.cs:3/);
    assert.match(await text(page, "#places"), /Cart.Pay at Cart.cs:20\s+in Thread.Sleep/);
    await page.click("#state [value=exception]");
    assert.match(
      await text(page, "#places"),
      /75.0%\s+Cart.Pay at Cart.cs:11\s+25.0%\s+Cart.Pay at Cart.cs:14/,
    );
    assert.equal(await box(page, "Cart.Pay").count(), 1);
    await retype(page, "#from", "1.5");
    assert.match(await text(page, "#findings"), /1\tOops\nit broke\nin Cart.Pay at Cart.cs:14/);
  },

  /** The page of a service whose Work.Render calls Markdig, beside the runtime's busy sampler. */
  async owners(page) {
    assert.equal(await root(page), "500 ms of CPU");
    assert.match(
      await text(page, "#places tbody"),
      /^\s*61.0%\s+Work.Render at Work.cs:29 in Markdig\n/,
    );
    assert.match(await box(page, "Parser.Parse").first().getAttribute("class"), /package/);
    assert.match(await text(page, "#tiles"), /2.5 s\s.*2 s is tracing's/);
    await page.getByLabel("Tracing's own threads").check();
    assert.equal(await root(page), "2.5 s of CPU");
  },

  /** The page of idle_service(). */
  async idle(page) {
    const places = () => page.locator("#places code").allTextContents();
    await page.click("#state [value=all]");
    assert.deepEqual(await places(), ["dynamicClass.lambda_method"]);
    await page.click("#state [value=await]");
    assert.deepEqual(await places(), ["Api.Slow (MoveNext)"]);
    await page.getByLabel("Idle waits").check();
    assert.equal((await places()).length, 3);
  },

  /** The page of crowded(), as are the next four. */
  async pauses(page) {
    for (let i = 0; i < 8; i++) {
      const pause = page.getByRole("button", { name: /^at \d/ }).nth(i);
      const name = await pause.textContent();
      await pause.dispatchEvent("click");
      assert.match(await text(page, "#tiles"), /Collections\s1\s/, name);
      assert.deepEqual(await page.getByRole("button", { name: /^at \d/ }).allTextContents(), [
        name,
      ]);
      await page.locator("#reset").dispatchEvent("click");
    }
  },

  async reveal(page) {
    await pick(page, "#methods", "App.Deepest");
    assert.deepEqual(await lit(page), ["App.Deepest"], "below the graph's window");
    await page.click("#reset");
    await box(page, "App.Wide").click();
    await pick(page, "#methods", "App.Deepest");
    assert.deepEqual(await lit(page), ["App.Deepest"], "outside the zoom");
    await pick(page, "#threads", "App.Idle");
    assert.deepEqual(await lit(page), ["App.Idle"], "in another metric");
    for (const direction of ["down", "up"]) {
      await page.click("#reset");
      await page.click(`#direction [value=${direction}]`);
      await page.fill("#search", "rare");
      await page.click("#matches button");
      assert.deepEqual(await lit(page), ["App.Rare"], "too narrow to draw");
    }
  },

  async typing(page) {
    const whole = await root(page);
    await retype(page, "#to", "1.2");
    await box(page, "App.Wide").click();
    assert.match(await text(page, "#focus"), /^App.Wide/);
    assert.notEqual(await root(page), whole);
    await retype(page, "#from", "0.1");
    await pick(page, "#methods", "App.Wide");
    assert.equal(await page.inputValue("#search"), "App.Wide");
    // On its way, the time is before the start.
    await retype(page, "#to", "0.9");
    assert.match(await page.evaluate("location.hash"), /from=0.1&to=0.9&/);
  },

  async tabs(page) {
    await page.setViewportSize({ width: 1300, height: 600 });
    const focus = page.locator(":focus");
    await page.focus("#reset");
    for (let tabs = 0; !(await page.locator("#methods :focus").count()); tabs++) {
      assert.ok(tabs < 10, "too many stops before Methods");
      await page.keyboard.press("Tab");
    }
    await page.locator("#findings button").last().focus();
    while (!(await page.locator("#filters :focus").count())) {
      assert.equal((await inSight(focus)).length, 1, await focused(page));
      await page.keyboard.press("Shift+Tab");
    }

    await page.locator(".frame").first().focus();
    const steps = { Down: "App.Main", Right: "App.Main", Up: await root(page) };
    for (const [key, name] of Object.entries(steps)) {
      await page.keyboard.press(`Arrow${key}`);
      assert.equal(await focused(page), name);
    }
    for (const key of ["ArrowDown", "ArrowDown", "ArrowRight", "Enter"])
      await page.keyboard.press(key);
    assert.match(await text(page, "#focus"), /^App.Call0:/);
  },

  async escape(page) {
    await pick(page, "#methods", "App.Wide");
    await page.keyboard.press("Escape");
    assert.equal(await page.locator(".frame.match").count(), 0);
    assert.equal(await page.evaluate("location.hash"), "");
  },

  /** The page of cpu_story.sampled_by_kernel(). */
  async follow(page) {
    await page.selectOption("#thread", "9");
    await retype(page, "#to", "0.105\n");
    assert.match(await text(page, "#thread :checked"), /^Thread 9 .*, 2[01](\.\d)? ms of CPU/);
    assert.match(await text(page, "#source"), /^In the whole trace: .*180 samples/);
    assert.match(await text(page, "#threads-section"), /not of the range[^]*Thread 9 was not seen/);
    await page.selectOption("#thread", "7");
    assert.deepEqual(await page.locator("#threads summary b").allTextContents(), ["Thread 7"]);
  },

  /** Both call Copy. Grows clearly does so for longer, and many others each a little less. */
  async colours(page) {
    for (const direction of ["up", "down"]) {
      await page.click(`#direction [value=${direction}]`);
      const coloured = await page.locator(".frame.grew, .frame.shrank").all();
      assert.ok(coloured.length);
      for (const one of coloured) {
        await one.dispatchEvent("pointermove");
        const [, before, after] = (await text(page, "#tip")).match(/from (\d+) ms to (\d+) ms/);
        const trend = Number(after) > Number(before) ? /grew/ : /shrank/;
        assert.match(await one.getAttribute("class"), trend, await one.textContent());
      }
    }
    await pick(page, "#findings", "App.Gone");
    assert.deepEqual(await lit(page), ["App.Gone"]);
  },

  async diagnosis(page) {
    assert.match(await text(page, "#diagnoses"), /App30 \(pid 30\) was killed\n.*lack of memory/);
  },

  async deadlock(page) {
    const groups = await page.locator("#threads summary").allTextContents();
    for (const group of groups.slice(0, 2)) {
      assert.match(group, /on a lockProgram\.(Debit|Credit) at Hangs\.cs:\d+in Lock\.Enter/);
    }
    assert.match(await text(page, "#tiles"), /2 still waiting/);
  },

  async awaits(page) {
    assert.match(await text(page, "#findings"), /3\t.*\tProgram\.AwaitReply.* at Hangs\.cs:\d+/);
  },

  async hint(page) {
    assert.match(await text(page, "#hints"), /on no stack.*TplEventSource/);
  },

  async shout(page) {
    const findings = await text(page, "#findings");
    assert.match(findings, /\\u202egnp\.exe\\u009b\\u2066x{200,300}…/);
  },

  async empty(page) {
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

const browser = await browsers[process.argv[2]]();
const page = await browser.newPage();
const faults = [];
page.setDefaultTimeout(TIMEOUT);
page.on("pageerror", (error) => faults.push(error.stack));
page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
page.on("request", (request) => /^https?:/.test(request.url()) && faults.push(request.url()));
for await (const line of createInterface({ input: process.stdin })) {
  const [scenario, file] = JSON.parse(line);
  try {
    await page.goto("about:blank");
    await page.setViewportSize({ width: 1300, height: 1000 });
    if (file.endsWith(".html")) await page.goto(pathToFileURL(file).href);
    await scenarios[scenario](page, file);
  } catch (error) {
    faults.push(error.stack);
  }
  console.log(JSON.stringify(faults.splice(0).join("\n")));
}
await browser.close();
