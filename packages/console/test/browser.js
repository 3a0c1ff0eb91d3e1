import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const UNWANTED = ["gpu", "quic", "background-networking", "component-update", "sync"];

/** Starts the chromium on PATH. */
export function launchBrowser() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: UNWANTED.map((feature) => `--disable-${feature}`) });
}
