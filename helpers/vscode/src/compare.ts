// The command that shows a colleague's version of the active file beside the person's own.

import { basename } from "node:path";
import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

/** The scheme of the read-only documents that hold other people's versions. */
const SCHEME = "git-abcd";

export function offerComparison(client: LanguageClient): vscode.Disposable[] {
  const texts = new Map<string, string>();
  let comparisons = 0;

  async function compare(): Promise<void> {
    const file = vscode.window.activeTextEditor?.document.uri;
    if (!file) {
      void vscode.window.showWarningMessage("git-abcd: open a file in your clone first");
      return;
    }
    const textDocument = { uri: file.toString() };
    const titles = await client.sendRequest<string[]>("abcd/versions", { textDocument });
    if (titles.length === 0) {
      void vscode.window.showInformationMessage("git-abcd: as of your last fetch, no other work changes this file's lines");
      return;
    }
    const title = await choose(titles);
    if (title === undefined) {
      return;
    }
    const text = await client.sendRequest<string | null>("abcd/version", { textDocument, title });
    if (text === null) {
      void vscode.window.showWarningMessage("git-abcd: that version has gone. Refresh, and then try again");
      return;
    }
    // VS Code keeps the text that it has read for a URI, so each comparison needs a new one.
    comparisons += 1;
    const theirs = file.with({ scheme: SCHEME, query: String(comparisons) });
    texts.set(theirs.toString(), text);
    await vscode.commands.executeCommand("vscode.diff", theirs, file, `${basename(file.fsPath)}: ${title} ↔ yours`);
  }

  return [
    vscode.commands.registerCommand("abcd.compare", compare),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => texts.get(uri.toString()),
    }),
    vscode.workspace.onDidCloseTextDocument((document) => texts.delete(document.uri.toString())),
  ];
}

/** Asks which version to show, unless there is only one. */
async function choose(titles: string[]): Promise<string | undefined> {
  if (titles.length === 1) {
    return titles[0];
  }
  // A title has other people's names in it, and VS Code would draw `$(name)` as an icon.
  const items = titles.map((title) => ({ title, label: title.replaceAll("$(", "\\$(") }));
  const chosen = await vscode.window.showQuickPick(items, { placeHolder: "Whose version do you want to see?" });
  return chosen?.title;
}
