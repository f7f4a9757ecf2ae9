# SPDX-License-Identifier: GPL-2.0
"""Static checks of everything in the tree, the tests included.

The slow ones are not repeated on contents that they have passed.
"""

import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from testbed import host, kernels, module, sparse

KERNEL_FOLDERS = ("include", "kernel")
USER_FOLDERS = ("scripts", "tools", "userspace-tests")
PYTHON = "/usr/bin/python3"
C_OPTIONS = ("-std=gnu11", "-Wall", "-D_GNU_SOURCE=", "-Iinclude/uapi")
PASSED = host.CACHE / "lint"

# These recommend helpers and types that only the kernel has.
KERNEL_ONLY_ADVICE = (
    "ARRAY_SIZE", "BIT_MACRO", "CAMELCASE", "PREFER_DEFINED_ATTRIBUTE_MACRO",
    "PREFER_KERNEL_TYPES", "SSCANF_TO_KSTRTO", "STRCPY", "STRNCPY",
    "SYMBOLIC_PERMS", "VOLATILE")
# The layout of trace events is the kernel's own, which checkpatch dislikes.
TRACE_LAYOUT = ("COMPLEX_MACRO", "OPEN_ENDED_LINE", "PARENTHESIS_ALIGNMENT")

pytestmark = pytest.mark.lint


def sources(folders, suffixes, interpreter=None):
    """List files by suffix, and scripts by their first line."""
    def wanted(path):
        if not path.is_file() or module.GENERATED.search(path.name):
            return False
        if path.suffix or not interpreter:
            return path.suffix in suffixes
        return path.read_bytes().startswith(f"#!{interpreter}".encode())

    found = [path.relative_to(host.ROOT) for folder in folders
             for path in sorted((host.ROOT / folder).rglob("*"))
             if wanted(path)]
    assert found, f"nothing to check in {folders}"
    return found


def complaints(*command):
    result = subprocess.run(command, cwd=host.ROOT, env=host.ENVIRONMENT,
                            text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    if not result.returncode:
        return ""
    return result.stdout or f"{command[0]}: status {result.returncode}\n"


def report(text):
    if text:
        pytest.fail(text, pytrace=False)


def check_unless_passed(inputs, check):
    """Return the complaints of `check`, unless it has passed these inputs.

    An input is a word, or a file whose contents count.
    """
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for one in inputs:
        digest.update(f"{one}\0".replace(str(host.ROOT), "").encode())
        if isinstance(one, Path):
            digest.update(hashlib.sha256(
                (host.ROOT / one).read_bytes()).digest())
    note = PASSED / digest.hexdigest()
    if note.exists():
        return ""
    text = check()
    if not text:
        PASSED.mkdir(parents=True, exist_ok=True)
        note.touch()
    return text


def check_each(files, command, other_inputs):
    def check(path):
        return check_unless_passed((*command(path), *other_inputs(path)),
                                   lambda: complaints(*command(path)))

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        report("".join(pool.map(check, files)))


@pytest.mark.parametrize("folders, ignored", [
    pytest.param(KERNEL_FOLDERS, (), id="kernel"),
    pytest.param(USER_FOLDERS, KERNEL_ONLY_ADVICE, id="user"),
])
def test_checkpatch(folders, ignored, uncaptured):
    with uncaptured():
        tree = kernels.source()
    check_each(sources(folders, (".c", ".h")), lambda path: (
        tree / "scripts/checkpatch.pl", "--no-tree", "--strict",
        "--terse", "--show-types", "--no-summary", "--max-line-length=80",
        *(f"--ignore={name}" for name in (
            TRACE_LAYOUT if path.name == "trace.h" else ignored)),
        "--file", path), lambda path: ())


def test_kernel_doc(uncaptured):
    with uncaptured():
        tree = kernels.source()
    report(complaints(tree / "scripts/kernel-doc", "-none", "-Wall", "-Werror",
                      *sources(("kernel",), (".c", ".h"))))


def run_sparse(kernel, check):
    with module.built(kernel) as folder:
        result = subprocess.run(
            ["make", host.JOBS, "-C", kernel.headers, f"M={folder}", *check,
             *module.OPTIONS, "modules"],
            env=host.ENVIRONMENT, text=True, capture_output=True)
    report(result.stderr)
    assert result.returncode == 0
    # Kbuild goes on without a sparse that it finds too old.
    assert "  CHECK " in result.stdout


# The oldest and the newest kernel have both sides of each probe.
@pytest.mark.parametrize("name", [
    "6.1", pytest.param("6.12", marks=pytest.mark.slow), "newest"])
def test_sparse_and_compiler_warnings(name, uncaptured):
    with uncaptured():
        kernel = kernels.get(name)
        check = sparse.options(kernel)
    check_unless_passed(
        (str(kernel.headers), host.run("sparse", "--version"), *check,
         *module.OPTIONS, Path("Kbuild"),
         *sources(KERNEL_FOLDERS, (".c", ".h", ""))),
        lambda: run_sparse(kernel, check))


def test_clang_tidy():
    def other_inputs(path):
        rule = host.run("gcc", "-M", *C_OPTIONS, path, cwd=host.ROOT)
        return (version, Path(".clang-tidy"),
                *(Path(word) for word in rule.split()[1:] if word != "\\"))

    version = host.run("clang-tidy", "--version").splitlines()[0]
    # The C in module/ is for the kernel.
    programs = [path for path in sources(USER_FOLDERS, (".c",))
                if path.parent.name != "module"]
    check_each(programs, lambda path: (
        "clang-tidy", "--quiet", path, "--", *C_OPTIONS), other_inputs)


def test_shellcheck():
    report(complaints("shellcheck", *sources((".ci", *USER_FOLDERS), (".sh",),
                                             "/bin/")))


def test_flake8():
    report(complaints(PYTHON, "-m", "flake8", *sources(
        ("Documentation", *USER_FOLDERS), (".py",), PYTHON)))


def test_mypy():
    # Scripts are all called __main__, so each needs a run of its own.
    mypy = "env", "MYPYPATH=scripts", PYTHON, "-m", "mypy"
    inputs = (host.run(*mypy, "--version"), Path(".mypy.ini"),
              *sources(("scripts",), (".py",), PYTHON))
    report(check_unless_passed(inputs, lambda: "".join(
        complaints(*mypy, "--strict", f"--cache-dir={host.BUILD}/mypy", path)
        for path in sources(("scripts",), (), PYTHON))))


def test_sphinx():
    report(complaints(PYTHON, "-m", "sphinx", "-q", "-E", "-W", "--keep-going",
                      "Documentation", host.BUILD / "html"))
