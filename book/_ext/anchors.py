"""Give each heading the anchor that notebooks link to.

MyST resolves ``#the-scale-of-γ`` in prose, but the page would only have ``#the-scale-of``, so
the same link would be broken in a table or in a downloaded notebook.
"""

from docutils import nodes
from sphinx.application import Sphinx


def add_slugs(app: Sphinx, doctree: nodes.document) -> None:
    for section in doctree.findall(nodes.section):
        if "slug" in section and section["slug"] not in doctree.ids:
            section["ids"].append(section["slug"])


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", add_slugs)
