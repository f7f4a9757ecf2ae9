# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings, for the HTML manual and the man pages."""

from pathlib import Path

from docutils import nodes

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


def roff(requests):
    return nodes.raw("", f"{requests}\n", format="manpage")


def tagged_paragraphs(table):
    """Turn each row into its first cell, with the others indented below."""
    heading = table.next_node(nodes.thead)
    names = [cell.astext() for cell in heading[0]] if heading else []
    result = nodes.definition_list()
    for first, *others in table.next_node(nodes.tbody):
        text = nodes.paragraph("", "", roff(".br"))
        for index, cell in enumerate(others, 1):
            if len(names) > 2:
                text += nodes.Text(f"{'; ' * (index > 1)}{names[index]}: ")
            for paragraph in cell:
                text += paragraph.children
        term = nodes.term("", "", *(node for part in first for node in part))
        result += nodes.definition_list_item("", term,
                                             nodes.definition("", text))
    return result


def adapt_to_man(app, document, name):
    """roff would squeeze the tables, and hyphenate the names of options."""
    if app.builder.name != "man":
        return
    for table in list(document.findall(nodes.table)):
        table.replace_self(tagged_paragraphs(table))
    document.next_node(nodes.section).insert(1, roff(".nr HY 0\n.nh\n.ad l"))


def setup(app):
    app.connect("doctree-resolved", adapt_to_man)
