"""Individual and group fairness for censored survival data.

``__init__.pyi`` lists the exports. They load on first use, so that importing the package imports
neither torch nor pandas.
"""

import lazy_loader

from fairrepro.utils import source_digest  # noqa: F401 (hashes the source before it is imported)

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
