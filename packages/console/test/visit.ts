// A server and a browser for the test file that imports this, and the steps that a visitor takes.
import { startWarren } from "@warrenmq/testkit";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { httpClient } from "../../management/test/client.js";
import { launchBrowser } from "./browser.js";

export let warren: Awaited<ReturnType<typeof startWarren>>;
export let api: ReturnType<typeof httpClient>;
let browser: Browser;
export let page: Page;
const faults: string[] = [];

beforeAll(async () => {
  [warren, browser] = await Promise.all([startWarren(), launchBrowser()]);
  api = httpClient(warren.httpUrl);
  page = await browser.newPage({ baseURL: warren.httpUrl });
  page.setDefaultTimeout(10_000);
  page.on("pageerror", (error) => faults.push(error.message));
  // A refused request is logged too, and the page deals with those.
  page.on(
    "console",
    (line) => line.type() === "error" && !line.text().includes("Failed to load resource") && faults.push(line.text()),
  );
});
afterEach(() => expect(faults.splice(0)).toEqual([]));
afterAll(() => Promise.all([browser?.close(), warren?.stop()]));

export const sees = (text: string | RegExp) => page.getByText(text).filter({ visible: true }).first().waitFor();
export const press = (name: string) =>
  page.getByRole("main").getByRole("button", { name, exact: true }).first().press("Enter");
export const showsFigure = (label: string, value: string) =>
  page.locator(".figures div", { hasText: new RegExp(`^${label}${value}$`) }).waitFor();

export async function answer(fields: Record<string, string> = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label, { exact: true }).fill(value);
  await dialog.locator("[type=submit]").press("Enter");
}

export async function signIn(name: string, password: string) {
  await page.getByLabel("Username").fill(name);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
}
