"""What a notebook calls to be a chapter: named tables and figures, and checks on its prose.

None of these calls writes a file. Each output carries its file's name and contents, which
``fairrepro reproduce`` and ``nox`` extract from the executed notebook.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
