// Drives headless Chromium for test_browser.py: `node browser.js SCENARIO FILE`.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const root = (page) => page.locator(".frame").first().textContent();
const box = (page, name) => page.locator(".frame").getByText(name, { exact: true });
const width = async (page, name) => (await box(page, name).boundingBox()).width;
const methods = (page) => page.locator("#method-rows code").allTextContents();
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
    assert.match(await page.locator("#threads").innerText(), /Thread 7\s*waiting for 399 ms/);
    assert.match(await page.locator("#findings").innerText(), /App.Oops\nit broke\nin App.Solve/);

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
    await page.fill("#to", "0.05");
    await page.keyboard.press("Enter");
    assert.deepEqual(await methods(page), ["App.Load", "App.Main"]);
    await page.click("#reset");

    await page.click("#direction [value=up]");
    assert.equal(await box(page, "App.Main").count(), 3);

    const light = await background(page);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("html.dark");
    assert.notEqual(await background(page), light);
  },

  /** The page of the Target's scenario `awkward`. */
  async names(page, file) {
    await page.goto(pathToFileURL(file).href);
    await page.click("#state [value=all]");
    await page.fill("#search", "</script><b>");
    assert.deepEqual(await methods(page), ["dynamicClass.</script><b>"]);
    await page.locator(".frame.match").first().hover();
    assert.match(await page.locator("#tip").innerText(), /^dynamicClass\.<\/script><b>\n/);
    await page.fill("#search", "");

    const [samples, boxes] = [await root(page), await page.locator(".frame.framework").count()];
    await page.check("#skip");
    assert.equal(await root(page), samples);
    assert.notEqual(await page.locator(".frame.framework").count(), boxes);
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
    assert.match(await page.locator("#source").innerText(), /180 samples by the kernel/);
    assert.equal(await box(page, "libc!start").count(), 0);
    await page.selectOption("#thread", { label: "Thread 9 (.NET Tiered Com), 60 ms of CPU" });
    assert.equal(await root(page), "60 ms of CPU");
    await page.click("#reset");

    await page.click("#state [value=all]");
    assert.equal(await root(page), "800 samples");
    assert.match(await page.locator("#source").innerText(), /favour safe points/);
  },

  /** The page of job_story.build_and_test(). */
  async job(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.equal(await page.locator("#process-rows tr").count(), 5);
    assert.match(await page.locator("#job").innerText(), /git log <b>.*killed by SIGPIPE/s);
    const bars = page.locator(".lifetime i");
    const [whole, host] = [await bars.nth(0).boundingBox(), await bars.nth(2).boundingBox()];
    assert.ok(Math.abs(host.width - whole.width / 2) < 1);
    assert.deepEqual(await methods(page), ["App.Pay", "App.Main"]);

    await page.getByRole("link", { name: "dotnet 20" }).click();
    await box(page, "App.Build").waitFor();
    assert.match(await page.locator("#job [aria-current]").innerText(), /dotnet 20/);
    await page.goBack();
    await box(page, "App.Pay").waitFor();
  },

  async diagnosis(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(
      await page.locator("#diagnoses").innerText(),
      /App30 \(pid 30\) was killed\n.*lack of memory/,
    );
  },

  async deadlock(page, file) {
    await page.goto(pathToFileURL(file).href);
    const groups = await page.locator("#threads summary").allTextContents();
    for (const group of groups.slice(0, 2)) {
      assert.match(group, /on a lockProgram\.(Debit|Credit)in Lock\.Enter/);
    }
    assert.match(await page.locator("#tiles").innerText(), /2 still waiting/);
  },

  async awaits(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await page.locator("#findings").innerText(), /3\t.*\tProgram\.AwaitReply/);
  },

  async hint(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await page.locator("#hints").innerText(), /on no stack.*TplEventSource/);
  },

  async shout(page, file) {
    await page.goto(pathToFileURL(file).href);
    const findings = await page.locator("#findings").innerText();
    assert.match(findings, /\\u202egnp\.exe\\u009b\\u2066x{200,300}…/);
  },

  async empty(page, file) {
    await page.goto(pathToFileURL(file).href);
    assert.match(await page.locator("#notes").innerText(), /no samples/);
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

const [scenario, file] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"]).toString().trim(),
  args: ["--disable-quic", "--enable-unsafe-swiftshader"],
});
try {
  const page = await browser.newPage({ viewport: { width: 1300, height: 1000 } });
  const faults = [];
  page.setDefaultTimeout(60000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => /^https?:/.test(request.url()) && faults.push(request.url()));
  await scenarios[scenario](page, file);
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
