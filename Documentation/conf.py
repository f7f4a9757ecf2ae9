# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings, for the HTML manual and the man pages."""

from pathlib import Path

project = "ib_sdp"
version = (Path(__file__).parent.parent / "VERSION").read_text().strip()

highlight_language = "none"
# It would turn the -- of an option into a dash.
smartquotes = False

html_show_copyright = False
html_theme_options = {"page_width": "1100px"}

man_pages = [
    ("man/sdp", "sdp", "Sockets Direct Protocol", [], 7),
    ("man/libsdp.conf", "libsdp.conf", "rules for programs run over SDP",
     [], 5),
    ("man/sdpctl", "sdpctl", "run, watch, check and tune SDP", [], 8),
]
