// Starts `rwengine lsp` for VS Code.

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("rwengine").get("path"), args: ["lsp"] };
  client = new LanguageClient("rwengine", server, { documentSelector: [{ language: "rw" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
