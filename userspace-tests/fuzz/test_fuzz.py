# SPDX-License-Identifier: GPL-2.0
"""A short run of each fuzzer, from a fixed seed. "make fuzz" runs longer."""

import re
import subprocess

import pytest

from testbed import host

SOURCES = host.ROOT / "userspace-tests/fuzz"
WIRE = [
    b"\xfe\0\0\3\0\0\0\x20" + b"\1" * 24,  # SrcAvail
    b"\x12\0\0\3\0\0\0\x20" + b"\1" * 24,  # Attach
    b"\x14\0\0\3\0\0\0\x18" + b"\1" * 16,  # Switch
    b"\x15\0\0\3\0\0\0\x1c" + b"\1" * 20,  # Ready
    b"\x10\x30" + b"\1" * 54,  # Dial
    b"\x11\x30" + b"\1" * 14,  # DialAck
    b"m\1" + b"\0" * 14,  # Resume
]
CONF = (b"use sdp client db* 192.0.2.0/24:80-89\n"
        b"use tcp server * [2001:db8::]/64:*\n"
        b"log min-level 7 destination file sdp.log\n"
        b"use no such line\n")


@pytest.mark.parametrize("target, samples, files", [
    pytest.param("wire", WIRE, "proto/wire", id="wire"),
    pytest.param("engine", [], r"proto/(?!wire)\w+", id="engine"),
    pytest.param("conf", [CONF], "libsdp/conf", id="conf"),
])
def test_fuzzer_finds_no_fault(target, samples, files, tmp_path):
    host.run("make", "-s", host.JOBS, "-C", SOURCES)
    program = host.BUILD / "fuzz" / target
    for number, sample in enumerate(samples):
        (tmp_path / f"sample{number}").write_bytes(sample)
    result = subprocess.run(
        [program, "-seed=1", "-runs=50000", "-len_control=0", "-max_len=256",
         "-timeout=20", "-print_coverage=1", f"-artifact_prefix={program}.",
         *(f"-dict={path}" for path in SOURCES.glob(f"{target}.dict")),
         tmp_path],
        env=host.ENVIRONMENT, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]

    # A target that stopped short of the code would pass just as well.
    functions = re.findall(rf"^(UN)?COVERED_FUNC: .* (\S+) \S*/{files}\.c:",
                           result.stderr, re.MULTILINE)
    assert functions, result.stderr[-6000:]
    assert not [name for missed, name in functions if missed]
