"""The package as a guest in someone's process."""

import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import onnx
import pytest
import rwengine

ENDLESS = """<ir_version: 9, opset_import: ["": 17]> g (float[2] x, int64 n) => (float[2] y) {
  y = Loop(n, , x) <body = b (int64 i, bool go, float[2] a) => (bool on, float[2] z) {
    on = Identity(go) z = Neg(a) }> }"""


def python(code: str) -> str:
    return subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("flags", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("order", ["rwengine, onnx, onnxruntime", "onnxruntime, onnx, rwengine"])
def test_any_order_of_imports(order: str, flags: str, root: Path) -> None:
    printed = python(f"""
import os, sys
sys.setdlopenflags(os.RTLD_NOW | os.{flags})
import {order}
model = rwengine.optimize({str(root / "examples/bert/model.json")!r}, target="onnxruntime")
onnx.checker.check_model(model, full_check=True)
print(len(onnxruntime.InferenceSession(model.SerializeToString()).get_outputs()))""")
    assert printed == "1\n"


def test_it_needs_only_the_platforms_libraries() -> None:
    folder = Path(rwengine.__file__).parent
    (module,) = folder.glob("_core*.so")
    listing = subprocess.check_output(["ldd", module, folder / "rwengine"], text=True)
    outside = {
        name for name, path in re.findall(r"(\S+) => (.*) ", listing) if str(folder) not in path
    }
    assert outside <= {"libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1"}
    exported = subprocess.check_output(["nm", "-D", "--defined-only", module], text=True)
    assert exported.split()[2::3] == ["PyInit__core"]


def test_the_command(root: Path) -> None:
    command = Path(sys.executable).parent / "rwengine"
    assert rwengine.__version__ in subprocess.check_output([command, "--version"], text=True)
    rules = Path(rwengine.__file__).parent / "rules/simplify/cast.rw"
    assert "0 failed" in subprocess.check_output([command, "test", rules], text=True)


def test_no_signal_handler_is_installed(root: Path, tmp_path: Path) -> None:
    printed = python(f"""
import re, threading
threading.Thread().start()  # the first thread has the C library install one
caught = lambda: re.findall("SigCgt.*", open("/proc/self/status").read())
before = caught()
import rwengine
model = rwengine.Model.load({str(root / "examples/bert/model.json")!r})
model.save({str(tmp_path / "model.json")!r})
rwengine.Session(model).run(model.sample_inputs())
print(caught() == before)""")
    assert printed == "True\n"


@pytest.mark.parametrize("job", ["run", "verify"])
def test_ctrl_c_stops_a_job_while_other_threads_run(job: str) -> None:
    session = rwengine.Session(onnx.parser.parse_model(ENDLESS))
    rules = rwengine.Rules.shipped()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    # The timer's thread can send it only if the job has let go of the GIL.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        if job == "run":
            session.run({"x": [1.0, 2.0], "n": 1 << 62})
        else:
            rules.verify("drop_identity", effort=1 << 20)
    assert session.run({"x": [1.0, 2.0], "n": 3})["y"].tolist() == [-1, -2]


@pytest.mark.parametrize("steps", [1, 1 << 62])
def test_the_process_may_end_while_a_daemon_thread_works(steps: int) -> None:
    printed = python(f"""
import threading, time, onnx, rwengine
session = rwengine.Session(onnx.parser.parse_model({ENDLESS!r}), threads=1)
def work():
    while True: session.run(dict(x=[1.0, 2.0], n={steps}))
threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
print("done")""")
    assert printed == "done\n"
