# SPDX-License-Identifier: GPL-2.0
"""Static checks of everything in the tree, the tests included."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed import host, kernels, module

KERNEL_FOLDERS = ("include", "kernel")
USER_FOLDERS = ("scripts", "tools", "userspace-tests")
PYTHON = "/usr/bin/python3"

# These recommend helpers and types that only the kernel has.
KERNEL_ONLY_ADVICE = (
    "ARRAY_SIZE", "BIT_MACRO", "CAMELCASE", "PREFER_DEFINED_ATTRIBUTE_MACRO",
    "PREFER_KERNEL_TYPES", "SSCANF_TO_KSTRTO", "STRCPY", "STRNCPY",
    "SYMBOLIC_PERMS", "VOLATILE")
# The layout of trace events is the kernel's own, which checkpatch dislikes.
TRACE_LAYOUT = ("COMPLEX_MACRO", "OPEN_ENDED_LINE", "PARENTHESIS_ALIGNMENT")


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


def check_each(files, command):
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        report("".join(pool.map(lambda path: complaints(*command(path)),
                                files)))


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
        "--file", path))


@pytest.mark.parametrize("name", kernels.STOCK_FLAVOURS)
def test_sparse_and_compiler_warnings(name, uncaptured):
    with uncaptured():
        kernel = kernels.get(name)
    with module.built(kernel) as folder:
        result = subprocess.run(
            ["make", host.JOBS, "-C", kernel.headers, f"M={folder}", "C=2",
             *module.OPTIONS, "modules"],
            env=host.ENVIRONMENT, text=True, capture_output=True)
    report(result.stderr)
    assert result.returncode == 0
    # Kbuild goes on without a sparse that it finds too old.
    assert "  CHECK " in result.stdout


def test_clang_tidy():
    check_each(sources(USER_FOLDERS, (".c",)), lambda path: (
        "clang-tidy", "--quiet", path, "--", "-std=gnu11", "-Wall",
        "-D_GNU_SOURCE=", "-Iinclude/uapi"))


def test_shellcheck():
    report(complaints("shellcheck", *sources((".ci", *USER_FOLDERS), (".sh",),
                                             "/bin/")))


def test_flake8():
    report(complaints(PYTHON, "-m", "flake8", *sources(
        ("Documentation", *USER_FOLDERS), (".py",), PYTHON)))


def test_mypy():
    # Scripts are all called __main__, so each needs a run of its own.
    for path in sources(("scripts",), (), PYTHON):
        report(complaints("env", "MYPYPATH=scripts", PYTHON, "-m", "mypy",
                          "--strict", f"--cache-dir={host.BUILD}/mypy", path))


def test_sphinx():
    report(complaints(PYTHON, "-m", "sphinx", "-q", "-E", "-W", "--keep-going",
                      "Documentation", host.BUILD / "html"))
