"""Turn the assertions on a notebook's prose into outputs, so that a false one stops nothing.

Another processor or library version can move a result. The build must then still finish, and name
every statement that its results do not support. Assertions outside ``if book.checks_prose(...)``
are not rewritten, and fail the run.
"""

import ast
from contextlib import suppress

from nbformat import NotebookNode

_GUARD = "checks_prose"
_REPORT = """
try:
    pass
except Exception as _error:
    from IPython.display import display

    _statement = str(_error) if isinstance(_error, AssertionError) else repr(_error)
    _metadata = {"kind": "disagreement", "statement": _statement}
    display({"text/plain": ""}, raw=True, metadata={"fairrepro": _metadata})
"""


def report_assertions(document: NotebookNode) -> None:
    """Rewrite the prose checks of ``document`` in place, before it is executed."""
    for cell in document.cells:
        if cell.cell_type == "code" and _GUARD in cell.source:
            with suppress(SyntaxError):  # the kernel reports it, with the cell's number
                tree = ast.parse(cell.source)
                for node in tree.body:
                    if isinstance(node, ast.If) and _GUARD in ast.unparse(node.test):
                        # A moved result can also break the code between the assertions.
                        node.body = [_wrap_in_report(_AssertionWrapper().visit(node).body)]
                cell.source = ast.unparse(tree)


class _AssertionWrapper(ast.NodeTransformer):
    def visit_Assert(self, node: ast.Assert) -> ast.Try:
        node.msg = node.msg or ast.Constant(ast.unparse(node.test))
        return _wrap_in_report([node])


def _wrap_in_report(statements: list[ast.stmt]) -> ast.Try:
    (report,) = ast.parse(_REPORT).body
    assert isinstance(report, ast.Try)
    report.body = statements
    return report
