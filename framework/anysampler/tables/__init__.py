"""Tables as researchers save them: one reader for every model, and a writer whose files read back."""

from anysampler.tables.dataset import Dataset, Group
from anysampler.tables.labels import label_key
from anysampler.tables.reader import read
from anysampler.tables.selection import Selection
from anysampler.tables.sources import Source
from anysampler.tables.writer import replacing, write

__all__ = ["Dataset", "Group", "Selection", "Source", "label_key", "read", "replacing", "write"]
