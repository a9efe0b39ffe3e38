"""Which files in a folder are ours. Only those are ever replaced or deleted.

A file is ours while it has the content that we gave it, so one that the user has edited is theirs.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from anysampler.core.errors import InputError
from anysampler.storage.store import FILE_NAME
from anysampler.tables import replacing

LEDGER, PAGE = ".written.json", "report.html"
RECORDS = (FILE_NAME, "check.json", "recover.json")
"""One of these marks the folder of a run, a check or a recovery."""


class Written:
    def __init__(self, folder: Path, tables: Iterable[str] = ()) -> None:
        """`tables` are those that a run says that it wrote, which counts only if the ledger is missing."""
        self.folder = folder
        with explained(folder):
            try:
                digests = dict(json.loads((folder / LEDGER).read_bytes()))
            except (FileNotFoundError, NotADirectoryError, TypeError, ValueError):
                digests = {name: [_digest(folder / name)] for name in _claimed(folder, tables)}
        self._digests: dict[str, list[str | None]] = {
            name: it
            for name, it in digests.items()
            if isinstance(it, list) and re.fullmatch(r"(figures/)?[^/\\:]+", name)
        }

    @property
    def names(self) -> list[str]:
        return list(self._digests)

    def owns(self, name: str) -> bool:
        digest = _digest(self.folder / name) if name in self._digests else None
        return digest is not None and digest in self._digests[name]

    def is_users(self, name: str) -> bool:
        path = self.folder / name
        return (path.exists() or path.is_symlink()) and not self.owns(name)

    def require_free(self, names: Iterable[str]) -> None:
        for name in filter(self.is_users, names):
            whose = "has been changed since anysampler wrote it" if name in self._digests else "is your file"
            raise InputError(
                f"{self.folder / name} {whose}, and would be overwritten. Move or rename it, and try again."
            )

    def require_spared(self, inputs: Iterable[Path]) -> None:
        for file in inputs:
            if file.resolve().parent == self.folder.resolve() and file.name in self._digests:
                raise InputError(f"the table {file} would be replaced by the results. Choose another folder.")

    def remove(self, names: Iterable[str]) -> None:
        with explained(self.folder):
            for name in list(names):
                if self.owns(name):
                    (self.folder / name).unlink()
                del self._digests[name]
            self._save()

    @contextmanager
    def replacing(self, outdated: Callable[[str], bool]) -> Iterator[Path]:
        """Gives a folder to write in. Its files then move here, and our other `outdated` ones are deleted."""
        with explained(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".", dir=self.folder) as temporary:
                yield (stage := Path(temporary))
                files = sorted(filter(Path.is_file, stage.rglob("*")))
                new = {file.relative_to(stage).as_posix(): _digest(file) for file in files}
                self.require_free(new)
                # Both contents are ours until the move is over, in case it is interrupted.
                self._digests |= {name: [*self._digests.get(name, ()), it] for name, it in new.items()}
                self._save()
                for name in new:
                    (self.folder / name).parent.mkdir(exist_ok=True)
                    shutil.move(stage / name, self.folder / name)
        self._digests |= {name: [digest] for name, digest in new.items()}
        self.remove(name for name in self.names if name not in new and outdated(name))

    def _save(self) -> None:
        with replacing(self.folder / LEDGER) as stream:
            stream.write(json.dumps(self._digests, indent=1).encode())


def of_report(name: str) -> bool:
    return name == PAGE or name.startswith("figures/")


def figures_on(page: str) -> list[str]:
    return re.findall(r"<code>figures/([\w-]+)\.pdf</code></span></figcaption>", page)


def _claimed(folder: Path, tables: Iterable[str]) -> list[str]:
    """With no ledger, as in format 1, our files are those that our records and our page name."""
    names = [f"{table}.csv" for table in tables]
    names += ["run.json", "posterior.nc"] * bool(names)
    for record in RECORDS[1:]:
        with suppress(OSError, KeyError, TypeError, ValueError):
            content = json.loads((folder / record).read_bytes())
            names += [record, *content["files"]] if "digest" in content else []
    with suppress(OSError, ValueError):
        if ": anysampler report</title>" in (page := (folder / PAGE).read_text("utf-8")):
            names += [PAGE, *(f"figures/{it}.{kind}" for it in figures_on(page) for kind in ("png", "pdf"))]
    return names


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}.") from None
