"""Tables as researchers save them: one reader for every model, and a writer whose files read back."""

from anysampler.tables.cells import header_key, label_key
from anysampler.tables.dataset import Dataset
from anysampler.tables.groups import Group
from anysampler.tables.paths import located, named_files
from anysampler.tables.reader import read
from anysampler.tables.selection import Selection, listed
from anysampler.tables.sources import Source
from anysampler.tables.writer import replacing, write

__all__ = [
    "Dataset",
    "Group",
    "Selection",
    "Source",
    "header_key",
    "label_key",
    "listed",
    "located",
    "named_files",
    "read",
    "replacing",
    "write",
]
