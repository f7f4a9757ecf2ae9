# SPDX-License-Identifier: GPL-2.0
"""The module compiles for arm64 with 64 KiB pages. It is run with 16 KiB."""

import pytest

from testbed import kernels, module

EM_AARCH64 = 183


@pytest.fixture
def arm64(uncaptured):
    with uncaptured():
        return kernels.arm64()


@pytest.mark.slow
def test_module_compiles_for_arm64_with_64k_pages(arm64):
    assert "#define CONFIG_PAGE_SHIFT 16\n" in (
        arm64.headers / "include/generated/autoconf.h").read_text()
    # With no kernel built, there are no symbols to resolve against.
    with module.built(arm64, *kernels.ARM64,
                      "KBUILD_MODPOST_WARN=1") as folder:
        header = (folder / "ib_sdp.ko").read_bytes()[:20]
    assert int.from_bytes(header[18:], "little") == EM_AARCH64
