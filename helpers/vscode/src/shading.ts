// Shades the lines that other work changes. By itself, VS Code draws a hint as three small dots, which are easy to miss.

import * as vscode from "vscode";

export function shadeMarkedLines(): { dispose(): unknown }[] {
  const shading = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("merge.incomingContentBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.incomingContentForeground"),
  });

  function update(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const hints = vscode.languages
        .getDiagnostics(editor.document.uri)
        .filter((found) => found.source === "git-abcd" && found.severity === vscode.DiagnosticSeverity.Hint);
      const ranges = hints.map((hint) => hint.range);
      editor.setDecorations(shading, ranges);
    }
  }

  return [shading, vscode.languages.onDidChangeDiagnostics(update), vscode.window.onDidChangeVisibleTextEditors(update)];
}
