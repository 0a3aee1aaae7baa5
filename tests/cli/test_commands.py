"""The program as a shell sees it. Usage: test_commands.py RWENGINE"""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RWENGINE = Path(sys.argv.pop(1)).resolve()
ROOT = Path(__file__).resolve().parents[2]
OWN_RULES = ROOT / "examples/consumer/rules"


class InFolder(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        shutil.copy(ROOT / "examples/consumer/model.json", self.folder)

    def rwengine(self, *arguments: str | Path, status: int = 0) -> str:
        done = subprocess.run(
            [RWENGINE, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr


class PaddleModels(InFolder):
    def setUp(self) -> None:
        super().setUp()
        source = ROOT / "tests/models/paddle/op_vectors"
        shutil.copy(source.with_suffix(".pdiparams"), self.folder / "m.pdiparams")
        program = source.with_suffix(".json").read_text()
        (self.folder / "m.json").write_text(program.replace('"1.add"', '"1.plus"'))
        (self.folder / "plus.rw").write_text("foreign op paddle.Plus(x, y) = Add(x, y)")

    def test_each_command_takes_a_missing_op_from_a_file(self) -> None:
        self.assertIn("1 unknown Paddle op: plus", self.rwengine("run", "m.json", status=2))
        self.assertIn("1 Add", self.rwengine("show", "plus.rw", "m.json"))
        self.assertIn("fetch_name_2", self.rwengine("run", "plus.rw", "m.json"))
        self.assertIn(
            "verified", self.rwengine("apply", "--shipped", "plus.rw", "m.json", "--verify")
        )
        self.rwengine("explain", "matmul_to_linear", "--shipped", "plus.rw", "m.json")
        self.rwengine("convert", "--rules", "plus.rw", "m.json", "m.onnx")
        self.assertIn("1 Add", self.rwengine("show", "m.onnx"))

    def test_the_authoring_commands_take_it_too(self) -> None:
        found = self.rwengine("find", "Add(x, y)", "plus.rw", "m.json")
        self.assertIn("1 site", found)
        at = ("--at", found.split("'")[1])
        self.assertIn("Add(", self.rwengine("extract", "plus.rw", "m.json", *at))
        self.assertIn("at Add", self.rwengine("explain", "--shipped", "plus.rw", "m.json", *at))

    def test_parameters_get_gradients_by_their_names(self) -> None:
        self.rwengine("grad", "plus.rw", "m.json", "--wrt", "*.w_0")
        self.assertRegex(
            self.rwengine("run", "m.grad.json"), r"layer_norm_\d+\.w_0\.grad: f32\[6\]"
        )

    def test_the_parameters_are_not_written_over(self) -> None:
        refusal = self.rwengine(
            "run", "plus.rw", "m.json", "--chrome-trace", "m.pdiparams", status=2
        )
        self.assertIn("would overwrite the model's weights", refusal)


class ChoosingRules(InFolder):
    def test_the_default_is_the_shipped_rules(self) -> None:
        model = ROOT / "examples/attention/model.json"
        self.rwengine("apply", model, "-o", "built_in.json")
        self.rwengine("apply", ROOT / "rules", model, "-o", "files.json")
        built_in = (self.folder / "built_in.json").read_text()
        self.assertIn("rw.Attention", built_in)
        self.assertEqual(built_in, (self.folder / "files.json").read_text())

    def test_given_rules_replace_the_shipped_ones_unless_asked(self) -> None:
        self.assertIn("4 -> 3 nodes", self.rwengine("apply", OWN_RULES, "model.json"))
        self.assertIn("4 -> 2 nodes", self.rwengine("apply", "--shipped", OWN_RULES, "model.json"))

    def test_the_shipped_targets_go_with_any_rules(self) -> None:
        self.rwengine("apply", OWN_RULES, "model.json", "--target", "onnx23", "-o", "lowered.json")
        self.assertNotIn("SquaredRelu", (self.folder / "lowered.json").read_text())
        (self.folder / "mine.rw").write_text("target mine extends onnx23")
        self.rwengine("apply", "mine.rw", "model.json", "--target", "mine")
        printed = self.rwengine("apply", "mine.rw", "model.json", "--target", "onnx32", status=2)
        self.assertIn("did you mean 'onnx23'", printed)

    def test_explain_quotes_a_built_in_file(self) -> None:
        printed = self.rwengine("explain", "fuse_swish", "model.json")
        self.assertIn("<built in>/fuse/swish.rw:", printed)

    def test_rules_without_a_model(self) -> None:
        for rules in (OWN_RULES, OWN_RULES / "squared_relu.rw"):
            self.assertIn("model after the rules", self.rwengine("apply", rules, status=2))


class OtherToolsOps(InFolder):
    def write_model(self, *ops: str) -> None:
        nodes = [
            {"op": op, "inputs": [f"v{i}"], "outputs": [f"v{i + 1}"]} for i, op in enumerate(ops)
        ]
        graph = {
            "inputs": [{"name": "v0", "dtype": "f32", "shape": ["n", 2]}],
            "outputs": ["y"],
            "constants": {"w": {"dtype": "f32", "shape": [2, 2], "data": [1, 2, 3, 4]}},
            "nodes": [*nodes, {"op": "MatMul", "inputs": [f"v{len(ops)}", "w"], "outputs": ["y"]}],
        }
        (self.folder / "custom.json").write_text(json.dumps(graph))

    def test_run_names_all_that_it_lacks(self) -> None:
        self.write_model("acme.First", "Relu", "acme.Second")
        self.assertRegex(self.rwengine("run", "custom.json", status=2), "acme.First.*acme.Second")

    def test_the_advice_on_an_unknown_op_can_be_pasted(self) -> None:
        self.write_model("acme.First")
        (advice,) = re.findall("foreign op .*", self.rwengine("apply", "custom.json"))
        self.assertIn(advice, self.rwengine("explain", "matmul_to_linear", "custom.json"))
        (self.folder / "acme.rw").write_text(advice)
        self.assertNotIn("warning", self.rwengine("apply", "--shipped", "acme.rw", "custom.json"))
        self.assertIn("y: f32[n, 2]", self.rwengine("show", "custom.opt.json"))
        self.assertIn("no kernel and no body", self.rwengine("run", "custom.opt.json", status=2))

    def test_a_body_runs_and_the_node_stays(self) -> None:
        self.write_model("acme.First")
        (self.folder / "acme.rw").write_text("foreign op acme.First(x) = Add(Mul(x, 0), 1)")
        self.assertIn("[4, 6]", self.rwengine("run", "acme.rw", "custom.json"))
        self.rwengine("apply", "--shipped", "acme.rw", "custom.json", "--target", "onnx23")
        self.assertIn("acme.First(v0)", self.rwengine("show", "custom.opt.json"))


class Lossy(InFolder):
    def apply(self, *options: str, status: int = 0) -> str:
        model = ROOT / "examples/bert/model.json"
        return self.rwengine("apply", model, "-o", "out.json", *options, status=status)

    def test_a_pack_runs_only_when_asked_for(self) -> None:
        self.assertNotIn("int8", self.apply())
        self.assertIn("did you mean 'int8'", self.apply("--lossy", "in8", status=2))
        for pack, most in (("int8", 3), ("int4", 20)):
            printed = self.apply("--lossy", pack, "--verify")
            self.assertIn(f"12  {pack}_layer", printed)
            self.assertIn("verified without the lossy rules", printed)
            (error,) = re.findall(r"error on made-up inputs: \S+ ([\d.]+)%", printed)
            self.assertTrue(0 < float(error) < most, error)

    def test_the_tolerance_bounds_the_error(self) -> None:
        printed = self.apply("--lossy", "int4", "--tolerance", "1e-6", status=1)
        self.assertIn("past the tolerance", printed)
        self.assertFalse((self.folder / "out.json").exists())

    def test_a_layer_is_left_alone_by_name(self) -> None:
        printed = self.apply("--lossy", "int8", "--skip", "int8_layer@*layer.0/*")
        self.assertIn("6  int8_layer", printed)
        printed = self.apply("--lossy", "f16", "--skip", "f16_layer@*layer.0/*/query/*")
        self.assertIn("7  f16_layer", printed)
        self.assertIn("met no site", self.apply("--lossy", "int8", "--skip", "int8_layer@nothing"))


class NothingLost(InFolder):
    def test_no_output_overwrites_an_input(self) -> None:
        self.rwengine("convert", ROOT / "tests/models/exports/resnet_ts17_none.onnx", "net.json")
        (weights,) = self.folder.glob("net.*.safetensors")
        for victim in (self.folder / "net.json", weights):
            before = victim.read_bytes()
            self.rwengine("run", "net.json", "-o", victim, status=2)
            self.assertEqual(victim.read_bytes(), before)
        self.rwengine("apply", "net.json", "--report", "net.json", status=2)
        self.rwengine("run", "net.json")

    def test_two_writers_leave_a_whole_model(self) -> None:
        exports = ROOT / "tests/models/exports"
        sources = [exports / "resnet_ts17_none.onnx", exports / "gpt2_dynamo18_sdpa.onnx"]
        for _ in range(8):
            commands = [[str(RWENGINE), "convert", str(source), "both.json"] for source in sources]
            writers = [
                subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
                for command in commands
            ]
            self.assertEqual([writer.wait() for writer in writers], [0, 0])
            self.rwengine("show", "both.json")

    def test_a_full_standard_output_is_an_error(self) -> None:
        with Path("/dev/full").open("w") as full:
            command = [str(RWENGINE), "show", "model.json"]
            done = subprocess.run(
                command, cwd=self.folder, stdout=full, stderr=subprocess.PIPE, check=False
            )
        self.assertEqual(done.returncode, 2)
        self.assertIn(b"standard output", done.stderr)

    def test_a_failed_check_still_writes_the_report(self) -> None:
        options = ("--require", "fuse_swish=1", "--report", "r.json", "-o", "out.json")
        self.rwengine("apply", "model.json", *options, status=1)
        self.assertIn("fuse_swish", json.loads((self.folder / "r.json").read_text())["failures"][0])
        self.assertFalse((self.folder / "out.json").exists())

    def test_an_unknown_type_beside_the_inputs_is_passed_over(self) -> None:
        (self.folder / "neg.json").write_text("""{"outputs": ["y"],
            "inputs": [{"name": "x", "dtype": "i8", "shape": [1]}],
            "nodes": [{"op": "Neg", "inputs": ["x"], "outputs": ["y"]}]}""")
        for odd, status, printed in (("other", 0, "[-5]"), ("x", 2, "unknown element type")):
            entries = {"x": {"dtype": "I8", "shape": [1], "data_offsets": [0, 1]}}
            entries[odd] = {"dtype": "F3_NEW", "shape": [2], "data_offsets": [1, 2]}
            header = json.dumps(entries).encode()
            contents = len(header).to_bytes(8, "little") + header + b"\5\0"
            (self.folder / "in.safetensors").write_bytes(contents)
            arguments = ("run", "neg.json", "--inputs", "in.safetensors")
            self.assertIn(printed, self.rwengine(*arguments, status=status))


class Colour(InFolder):
    def on_terminal(self, **settings: str) -> bytes:
        (self.folder / "bad.rw").write_text("rule r { match Reul(x) rewrite x }")
        reader, writer = pty.openpty()
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        environment |= {"TERM": "xterm"} | settings
        command = [str(RWENGINE), "test", "bad.rw"]
        subprocess.run(command, cwd=self.folder, env=environment, stderr=writer, check=False)
        os.close(writer)
        printed = b""
        with contextlib.suppress(OSError):  # how a terminal ends
            while chunk := os.read(reader, 4096):
                printed += chunk
        os.close(reader)
        return printed

    def test_only_a_terminal_gets_colour(self) -> None:
        coloured = self.on_terminal()
        self.assertIn(b"\x1b[1;31merror:\x1b[0m", coloured)
        plain = re.sub(rb"\x1b\[[\d;]*m", b"", coloured)
        self.assertEqual(self.on_terminal(NO_COLOR="1"), plain)
        self.assertEqual(self.on_terminal(TERM="dumb"), plain)
        piped = self.rwengine("test", "bad.rw", status=2)
        self.assertEqual(piped, plain.decode().replace("\r\n", "\n"))


class Completion(InFolder):
    def offers(self, line: str) -> list[str]:
        words = line.split(" ")
        script = f"""{self.rwengine("completion", "bash")}
            COMP_WORDS=("$@") COMP_CWORD={len(words) - 1}
            _rwengine rwengine '{words[-1]}' '{words[-2]}'
            echo "${{COMPREPLY[@]}}" """
        return subprocess.check_output(["bash", "-c", script, "-", *words], text=True).split()

    def test_bash(self) -> None:
        self.assertEqual(self.offers("rwengine co"), ["completion", "convert"])
        self.assertEqual(self.offers("rwengine apply rules --ve"), ["--verify"])
        self.assertEqual(self.offers("rwengine run m --device c"), ["cpu", "cuda"])
        self.assertEqual(self.offers("rwengine apply rules m"), [])

    def test_another_shell(self) -> None:
        self.assertIn("bash, zsh or fish", self.rwengine("completion", "csh", status=2))


class Gradients(InFolder):
    def test_the_result_lies_beside_the_model(self) -> None:
        self.assertIn(
            "3 gradients", self.rwengine("grad", "model.json", "--wrt", "x,w", "--wrt", "b")
        )
        self.assertIn("w.grad: f32[2, 2]", self.rwengine("run", "model.grad.json"))

    def test_own_derivatives_are_read(self) -> None:
        (self.folder / "stop.rw").write_text("grad stop { match Relu(x) grad x = none }")
        printed = self.rwengine("grad", "stop.rw", "model.json", "--wrt", "x")
        self.assertIn("its gradient is zero", printed)
        self.assertIn("UNSOUND", self.rwengine("verify", "stop.rw", status=1))

    def test_names_are_required(self) -> None:
        self.assertIn("--wrt", self.rwengine("grad", "model.json", status=2))


class Manual(InFolder):
    def test_doc_lists_ops_and_rules(self) -> None:
        page = self.rwengine("doc", OWN_RULES)
        self.assertIn("| `my.SquaredRelu(x)` | The activation of", page)
        self.assertIn("| `fuse_squared_relu` |  | One pass over memory", page)

    def test_every_command_and_option_is_on_its_page(self) -> None:
        page = (ROOT / "docs/command-line.md").read_text()
        commands = re.findall(r"^  ([a-z]+) ", self.rwengine("--help"), re.MULTILINE)
        self.assertIn("apply", commands)
        for command in commands:
            self.assertTrue(f"rwengine {command} " in page, command)
            for option in set(re.findall(r"--[a-z-]+", self.rwengine(command, "--help"))):
                self.assertTrue(option in page, f"{command} {option}")


if __name__ == "__main__":
    unittest.main()
