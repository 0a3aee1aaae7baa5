"""`rwengine lsp` as an editor sees it. Usage: test_language_server.py RWENGINE"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

RWENGINE = Path(sys.argv.pop(1)).resolve()
ROOT = Path(__file__).resolve().parents[2]
TEXT = """import "the lib.rw"
rule r {
  match   twice(x) // é😀
  where   "😀" != "" and len(x.shape) > 0
  rewrite rw.Linear(Softmax(x, axis = 0), Reluu(x))
}
"""


class Editor(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.library = self.folder / "the lib.rw"
        self.library.write_text("/// Two negations cancel.\npattern twice(x) = Neg(Neg(x))\n")
        self.uri = (self.folder / "mine.rw").as_uri()
        self.server = self.enterContext(
            subprocess.Popen(
                [RWENGINE, "lsp"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"XDG_CACHE_HOME": scratch.name},
            )
        )
        self.diagnostics: dict[str, list[Any]] = {}
        self.ask("initialize", {"capabilities": {}})
        self.open(self.uri, TEXT)

    def send(self, body: bytes) -> None:
        assert self.server.stdin
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def tell(self, method: str, params: object) -> None:
        self.send(json.dumps({"method": method, "params": params}).encode())

    def reply(self) -> Any:
        assert self.server.stdout
        while True:
            length = int(self.server.stdout.readline().split()[1])
            message = json.loads(self.server.stdout.read(length + 2))
            if "id" in message:
                return message
            self.diagnostics[message["params"]["uri"]] = message["params"]["diagnostics"]

    def ask(self, method: str, params: object) -> Any:
        self.send(json.dumps({"id": 1, "method": method, "params": params}).encode())
        return self.reply()

    def open(self, uri: str, text: str) -> None:
        self.tell("textDocument/didOpen", {"textDocument": {"uri": uri, "text": text}})

    def edit(self, text: str, uri: str = "") -> list[Any]:
        changes = {"textDocument": {"uri": uri or self.uri}, "contentChanges": [{"text": text}]}
        self.tell("textDocument/didChange", changes)
        self.ask("ping", {})
        return self.diagnostics[self.uri]

    def after(self, action: str, before: str, text: str = TEXT) -> Any:
        """The answer with the cursor just behind the first `before`."""
        lines = text[: text.index(before) + len(before)].split("\n")
        position = {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}
        params = {"textDocument": {"uri": self.uri}, "position": position}
        return self.ask(f"textDocument/{action}", params)["result"]

    def offered(self, text: str) -> set[str]:
        self.edit(text)
        return {item["label"] for item in self.after("completion", text, text)}

    def test_diagnostics_follow_the_text_and_its_imports(self) -> None:
        [error] = self.edit(TEXT)
        self.assertIn("did you mean 'Relu'", error["message"])
        self.assertEqual(error["range"]["start"], {"line": 4, "character": 42})
        mended = TEXT.replace("Reluu", "Relu")
        [warning] = self.edit(mended.replace("len(x.shape)", "x.shape"))
        self.assertEqual((warning["severity"], warning["range"]["start"]["character"]), (2, 25))
        self.assertEqual(self.edit(mended), [])
        self.open(self.library.as_uri(), "")
        self.assertIn("'twice'", self.edit("", self.library.as_uri())[0]["message"])

    def test_hover(self) -> None:
        for before, words in [
            ("twi", "Two negations cancel"),
            ("and le", "How many items"),
            ("x.sha", "The dims"),
            ("rewrite r", "op rw.Linear(x, w, bias?"),
            ("Soft", "Softmax(input, axis = -1)"),
            (", ax", "axis = -1"),
        ]:
            self.assertIn(words, self.after("hover", before)["contents"]["value"])

    def test_definition(self) -> None:
        found = self.after("definition", "twi")
        self.assertEqual(
            (found["uri"], found["range"]["start"]["line"]), (self.library.as_uri(), 1)
        )
        self.assertEqual(self.after("definition", '"the')["uri"], self.library.as_uri())
        self.assertEqual(
            self.after("definition", "Softmax(")["range"]["start"], {"line": 2, "character": 16}
        )
        shipped = self.after("definition", "rw.Lin")
        lines = Path(shipped["uri"].removeprefix("file://")).read_text().split("\n")
        self.assertIn("op rw.Linear(", lines[shipped["range"]["start"]["line"]])

    def test_completion_in_a_rule_that_is_not_finished(self) -> None:
        head = 'import "the lib.rw"\nrule r {\n  match Add(first, second)\n  rewrite '
        self.assertLessEqual({"Relu", "twice", "first", "len"}, self.offered(head + "R"))
        self.assertIn("Linear", self.offered(head + "rw."))
        self.assertNotIn("Relu", self.offered(head + "rw."))
        self.assertIn("shape", self.offered(head + "first."))
        self.assertIn("perm", self.offered(head + "Transpose(Relu(first), "))
        self.assertEqual(self.offered(head + "// R"), set())

    def test_formatting(self) -> None:
        params = {"textDocument": {"uri": self.uri}}
        self.edit("fn  f( x )=x+1")
        [change] = self.ask("textDocument/formatting", params)["result"]
        self.assertEqual(change["newText"], "fn f(x) = x + 1\n")
        self.edit("fn f(x) =")
        self.assertEqual(self.ask("textDocument/formatting", params)["result"], [])

    def test_any_half_typed_buffer_is_answered(self) -> None:
        chance = random.Random(0)
        files = sorted((ROOT / "tests/engine/lang/cases").glob("*.rw"))
        for _ in range(150):
            words = re.findall(r"\w+|\s+|.", chance.choice(files).read_text())
            cut = chance.randrange(len(words))
            head = "".join(words[:cut]) + chance.choice(["", "", "(", '"', ".", "é", "{", "\r"])
            text = head + "".join(words[cut + chance.choice([0, 1, 3, len(words)]) :])
            self.edit(text)
            for action in ("hover", "definition", "completion", "formatting"):
                self.assertIsInstance(self.after(action, head, text), dict | list | None)

    def test_bad_messages_get_errors_and_shutdown_ends_it(self) -> None:
        self.send(b"{not json")
        self.assertEqual(self.reply()["error"]["code"], -32700)
        self.assertEqual(self.ask("workspace/symbol", {})["error"]["code"], -32601)
        self.assertIn("error", self.ask("textDocument/hover", {"textDocument": 3}))
        self.assertIsNone(self.ask("shutdown", None)["result"])
        self.tell("exit", None)
        self.assertEqual(self.server.wait(), 0)


if __name__ == "__main__":
    unittest.main()
