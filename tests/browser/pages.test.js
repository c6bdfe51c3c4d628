// Every page, in both themes and at both widths. SCREENSHOTS names a directory to save pictures of them in.
import assert from "node:assert/strict";
import { test } from "node:test";

import axe from "axe-core";

import { SECRET, start } from "./rig.js";
import { openShop } from "./shop.js";

// Some looks come only as the answer to a form.
const STEPS = {
  async test({ page }) {
    await page.getByRole("button", { name: "Run test" }).click();
    await page.locator(".tree").waitFor();
  },
  async conflict({ page, apply }) {
    apply({ name: "refunds", label: "Refunds and returns", state: "draft" });
    await page.getByLabel("Secret", { exact: true }).fill(SECRET);
    await page.getByRole("button", { name: "Save settings" }).click();
    await page.getByText("Type it again").waitFor();
  },
  async unsaved({ page }) {
    await page.locator("[name=token]").last().evaluate((token) => token.remove());
    await page.getByRole("button", { name: "Save YAML" }).click();
    await page.getByText("What you typed").waitFor();
  },
};

test("no page has a serious finding, or is wider than its window", async (t) => {
  const rig = await start(t);
  const { page, complaints } = rig;
  const pages = await openShop(rig);
  await page.goto(rig.link);
  for (const [name, path] of pages) {
    await page.goto(path);
    await STEPS[name]?.(rig);
    await page.evaluate(axe.source);
    for (const [colorScheme, width] of [["light", 1280], ["dark", 1280], ["light", 390], ["dark", 390]]) {
      const look = `${name}-${colorScheme}-${width}`;
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 760 });
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
      const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
      complaints.push(...serious.map(({ id, nodes }) => `${look}: ${id} at ${nodes[0].html}`));
      const overflows = (boxes) => boxes.some((box) => box.scrollWidth > box.clientWidth);
      if (await page.locator("html, .table, .card").evaluateAll(overflows)) complaints.push(`${look} is too wide`);
      if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${look}.png`, fullPage: true, caret: "initial" });
    }
  }
  assert.deepEqual(complaints, []);
});
