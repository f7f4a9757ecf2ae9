# SPDX-License-Identifier: GPL-2.0
"""The rules of Documentation/architecture.rst, checked on the real module."""

import re
from graphlib import TopologicalSorter

import pytest

from testbed import host, kernels, module

KERNEL = host.ROOT / "kernel"
MAY_CALL = {
    "sock": {"call", "conn", "link", "proto", "core"},
    "call": {"conn", "link", "proto", "core"},
    "conn": {"link", "proto", "core"},
    "link": {"proto", "core"},
    "proto": set(),
    "core": set(),
}
# The stream's buffers and its pieces share one order, and one way to post.
ALLOWED_CYCLE = ("conn/zcopy_source.c", "conn/output.c")


def layer_of(file):
    return file.partition("/")[0]


def files_with(pattern):
    return {str(path.relative_to(KERNEL)) for path in KERNEL.rglob("*.[ch]")
            if not module.GENERATED.search(path.name)
            and re.search(pattern, path.read_text())}


@pytest.fixture(scope="module")
def symbols():
    """For each source file, the functions that it defines and that it needs.
    """
    with module.built(kernels.get("6.12")) as folder:
        lists = {str(path.relative_to(KERNEL)): host.run(
                     "nm", folder / path.relative_to(host.ROOT)
                     .with_suffix(".o"))
                 for layer in MAY_CALL for path in KERNEL.glob(f"{layer}/*.c")
                 # Only kernels with fault injection have it.
                 if path.name != "debug.c"}
    return {file: [set(re.findall(rf" {kind} (\w+)$", text, re.MULTILINE))
                   for kind in "TU"] for file, text in lists.items()}


@pytest.fixture(scope="module")
def calls(symbols):
    """(caller's file, function, its file), for each call between files."""
    found = [(caller, name, callee)
             for caller, (_, needed) in symbols.items()
             for callee, (defined, _) in symbols.items()
             for name in needed & defined]
    assert ("conn/output.c", "sdp_link_send", "link/qp.c") in found
    return found


def test_calls_go_down(calls):
    assert not [(caller, name) for caller, name, callee in calls
                if layer_of(callee) not in
                {layer_of(caller), *MAY_CALL[layer_of(caller)]}]


def test_files_form_no_cycle(calls):
    order = TopologicalSorter()
    for caller, _, callee in calls:
        if (caller, callee) != ALLOWED_CYCLE:
            order.add(caller, callee)
    assert list(order.static_order())


def test_only_the_link_uses_verbs(symbols):
    assert {layer_of(file) for file, (_, needed) in symbols.items()
            if any(re.match("_*(ib|rdma)_", name) for name in needed)
            } == {"link"}


def test_entry_points_state_their_context(calls):
    def documented(name, file):
        comment = re.search(rf"/\*\*\n \* {name}\(\) - .*?\*/",
                            (KERNEL / file).read_text(), re.DOTALL)
        return comment and "Context:" in comment[0]

    assert not {name for caller, name, callee in calls
                if layer_of(caller) != layer_of(callee)
                and not re.search("_(init|exit)$", name)
                and not documented(name, callee)}


def test_only_quirks_name_drivers():
    assert files_with(r"(?i)driver_id|rxe|siw|hfi1|\bqib|mlx\d"
                      ) == {"link/quirks.c"}


def test_only_compat_knows_of_kernels():
    assert files_with(r"\bHAVE_|LINUX_VERSION_CODE") == {"compat.h"}
