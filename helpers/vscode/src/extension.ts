// Starts `git-abcd lsp`. The server decides everything, and this extension only shows what the server says.

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

import { offerComparison } from "./compare";
import { shadeMarkedLines } from "./shading";
import { showStatus } from "./status";

/** The key under which VS Code remembers that the person has been told how to install the program. */
const TOLD_TO_INSTALL = "toldToInstall";

/** A release for Windows has no script, and the script in any other installs only from an archive. */
const HOW_TO_INSTALL =
  process.platform === "win32"
    ? "Unpack the zip file of a release, and add its bin folder to your PATH."
    : 'Unpack a release, and run its "install.sh --from ARCHIVE", or run "./install.sh" in a clone of the source.';

/** Windows looks for a program in the current directory first, so that must not be the workspace. */
const options = { cwd: homedir() };

let client: LanguageClient | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const command = vscode.workspace.getConfiguration("abcd").get("path", "git-abcd");
  const isInstalled = await hasLanguageServer(command);
  if (!isInstalled && context.globalState.get(TOLD_TO_INSTALL) !== true) {
    void vscode.window.showWarningMessage(
      `git-abcd 0.3.0 or later was not found. ${HOW_TO_INSTALL} If it is installed, give its full path in the ` +
        'setting "abcd.path". Then restart VS Code.',
    );
  }
  await context.globalState.update(TOLD_TO_INSTALL, !isInstalled);
  if (!isInstalled) {
    return;
  }

  client = new LanguageClient(
    "abcd",
    "git-abcd",
    { command, args: ["lsp"], options },
    {
      documentSelector: [{ scheme: "file" }],
      initializationOptions: { status: true },
      middleware: {
        // A code action names its file. A command from the palette is about the file that is being edited.
        executeCommand: (name, args, next): unknown =>
          next(name, args.length > 0 ? args : [vscode.window.activeTextEditor?.document.uri.toString()]),
      },
    },
  );
  context.subscriptions.push(...showStatus(client), ...offerComparison(client), ...shadeMarkedLines());
  await client.start();
  await vscode.commands.executeCommand("setContext", "abcd.isRunning", true);
}

export async function deactivate(): Promise<void> {
  await client?.stop();
}

/** Checks that the program can be started, and is new enough to have the `lsp` command. */
async function hasLanguageServer(command: string): Promise<boolean> {
  try {
    await promisify(execFile)(command, ["help", "lsp"], options);
    return true;
  } catch {
    return false;
  }
}
