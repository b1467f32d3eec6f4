"""`tarfile` with its safe extraction filters, which Debian 12's Python 3.11.2 lacks."""

import tarfile
from typing import TYPE_CHECKING

if not TYPE_CHECKING and not hasattr(tarfile, "data_filter"):
    from backports import tarfile

__all__ = ["tarfile"]
