// The status bar's item, which shows the reservation of the branch that the active file is on.

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

/** The notification `abcd/status`. Its status is null for a file outside any clone. */
interface StatusReport {
  uri: string;
  status: { state: string; label: string; detail: string } | null;
}

export function showStatus(client: LanguageClient): { dispose(): unknown }[] {
  const item = vscode.window.createStatusBarItem("abcd.status", vscode.StatusBarAlignment.Left);
  item.name = "git-abcd";
  const statuses = new Map<string, StatusReport["status"]>();

  function update(): void {
    const status = statuses.get(vscode.window.activeTextEditor?.document.uri.toString() ?? "");
    if (!status) {
      item.hide();
      return;
    }
    item.text = `${status.state === "live" ? "$(lock)" : "$(unlock)"} ${status.label}`;
    item.tooltip = status.detail;
    // A click only lists the commands, because a reservation is published to the whole team.
    item.command = { title: "Show the commands", command: "workbench.action.quickOpen", arguments: [">git-abcd: "] };
    item.show();
  }

  return [
    item,
    client.onNotification("abcd/status", (report: StatusReport) => {
      statuses.set(report.uri, report.status);
      update();
    }),
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.workspace.onDidCloseTextDocument((document) => statuses.delete(document.uri.toString())),
  ];
}
