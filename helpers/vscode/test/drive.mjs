// Drives the packaged extension in VS Code, through code-server and Chromium. The test in tests/it/editor runs it in
// a clone where Bob has reserved src/queue.rs. Its arguments are the .vsix and a directory for screenshots and logs.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { chromium } from "playwright-core";

const [vsix, pictures] = process.argv.slice(2);
const ADDRESS = "127.0.0.1:8080";
const userDir = join(process.env.HOME, ".local/share/code-server/User");

function configure(settings) {
  const quiet = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": true,
    "editor.minimap.enabled": false,
    "telemetry.telemetryLevel": "off",
    "editor.hover.above": false,
    "git.blame.statusBarItem.enabled": false,
    "files.autoSave": "off",
    "security.workspace.trust.startupPrompt": "never",
  };
  mkdirSync(userDir, { recursive: true });
  writeFileSync(join(userDir, "settings.json"), JSON.stringify({ ...quiet, ...settings }));
}

async function startServer() {
  // With no gallery, code-server does not look for updates to the extension.
  process.env.EXTENSIONS_GALLERY = "{}";
  // VS Code takes its PATH from a login shell.
  writeFileSync(join(process.env.HOME, ".profile"), `PATH='${process.env.PATH}'\n`);
  execFileSync("code-server", ["--install-extension", vsix]);
  const options = ["--auth", "none", "--bind-addr", ADDRESS, "--disable-telemetry", "--disable-update-check"];
  const server = spawn("code-server", options, { stdio: ["ignore", "pipe", "inherit"] });
  await new Promise((resolve) => server.stdout.on("data", (text) => text.includes("listening on") && resolve()));
}

configure({});
await startServer();
const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"]).toString().trim() });
const page = await browser.newPage({ viewport: { width: 1200, height: 760 } });
page.setDefaultTimeout(45_000);

const see = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
const picture = (name) => page.screenshot({ path: join(pictures, `${name}.png`) });

/** Types into the command palette, and chooses the entry that has these words. */
async function choose(typed, words = typed.slice(1)) {
  await page.keyboard.press("F1");
  await page.locator(".quick-input-box input").fill(typed);
  await page.locator(".quick-input-list .monaco-list-row", { hasText: words }).first().click();
}

async function open(name) {
  await choose(name, name);
  await see(".tab.active", name);
}

async function goToLine(line) {
  await choose(`:${line}`, `line ${line}`);
}

async function reload() {
  await page.goto(`http://${ADDRESS}/?folder=${encodeURIComponent(process.cwd())}`);
  await page.locator(".statusbar [id='status.problems']").waitFor();
}

async function staysOffUntilTrusted() {
  await reload();
  await see(".explorer-folders-view", "README.md");
  await open("queue.rs");
  await see(".statusbar", "Restricted Mode");
  await page.waitForTimeout(3000);
  assert.doesNotMatch(await page.locator(".statusbar").innerText(), /reserved/);
  await choose(">Workspaces: Manage Workspace Trust");
  await page.locator(".workspace-trust-editor .monaco-button", { hasText: /^\s*Trust/ }).first().click();
  await page.locator(".statusbar", { hasText: "Restricted Mode" }).waitFor({ state: "hidden" });
  // The page is drawn again when trust is granted, and takes the focus from a palette that was opened too early.
  await see(".workspace-trust-editor", "You trust this folder");
  await see(".statusbar [id='status.problems']", "1");
  await choose(">View: Close All Editors");
}

async function showsTheMarks() {
  await open("queue.rs");
  await see(".statusbar", "not reserved");
  await choose(">View: Focus Problems");
  await see(".markers-panel", "reserved for PROJ-2 by bob");
  await open("queue.rs");
  await goToLine(7);
  await page.keyboard.press("End");
  await page.keyboard.type(" // Give up early.");
  await see(".markers-panel", "Your change conflicts with work from bob");
  await choose(">View: Toggle Primary Side Bar Visibility");
  for (const [name, marker] of [
    ["dark", ".monaco-workbench.vs-dark"],
    ["light", ".monaco-workbench.vs"],
  ]) {
    await choose(">Preferences: Toggle between Light/Dark Themes");
    await page.locator(marker).waitFor();
    await goToLine(13);
    await choose(">Show or Focus Hover");
    await see(".monaco-hover", "Retry when the disk is full");
    await page.waitForTimeout(500);
    await picture(name);
    await page.keyboard.press("Escape");
  }
}

async function comparesAndReserves() {
  await choose(">git-abcd: Compare with a Colleague's Version");
  await see(".monaco-diff-editor .original", "StorageFull");
  await picture("compare");
  await open("queue.rs");
  await choose(">File: Revert File");

  await open("b.rs");
  await see(".statusbar", "not reserved");
  await choose(">git-abcd: Reserve This File");
  await see(".notification-toast", "reserved PROJ-1");
  await see(".statusbar", "PROJ-1 until");
  await picture("reserved");
  await choose(">git-abcd: Refresh");
  await see(".notification-toast", "fetched everybody's");
  await choose(">git-abcd: Release This Branch");
  await see(".statusbar", "not reserved");
}

async function saysOnceHowToInstall() {
  configure({ "abcd.path": "/nowhere/git-abcd" });
  await reload();
  await see(".notification-toast", "was not found");
  // VS Code saves an extension's state a few seconds after it changes.
  await page.waitForTimeout(7000);
  await reload();
  // The list has the slowest extension first, and only the rows that fit are drawn.
  await page.setViewportSize({ width: 1200, height: 2400 });
  await choose(">Developer: Show Running Extensions");
  await see(".runtime-extensions-editor .extension", /git-abcd.*Activation: \d+/);
  assert.equal(await page.locator(".notification-toast", { hasText: "was not found" }).count(), 0);
}

try {
  await staysOffUntilTrusted();
  await showsTheMarks();
  await comparesAndReserves();
  await saysOnceHowToInstall();
} catch (failure) {
  await picture("failure");
  cpSync(join(userDir, "../logs"), join(pictures, "logs"), { recursive: true });
  throw failure;
}
// The test runs this script as the first process of a namespace, so code-server and Chromium end with it.
process.exit(0);
