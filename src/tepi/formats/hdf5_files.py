"""Users' HDF5 files, and those that they link to. None is locked, since cluster file systems often have no locks."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from tepi.errors import InputError
from tepi.formats.reading import require_unpacked


class LinkedFiles(ExitStack):
    """An HDF5 file, with its external links followed here: the library would lock them, and look in other folders."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.opened: dict[Path, Any] = {}
        self.seen: set[tuple[Path, Any]] = set()

    def items(self) -> Iterator[tuple[str, Any]]:
        """Yield each group and dataset with its dotted name, starting with the root, whose name is empty."""
        return self._visit(self.path, "/", "")

    def _visit(self, path: Path, place: str, name: str) -> Iterator[tuple[str, Any]]:
        import h5py

        if path not in self.opened:
            if not path.is_file():
                raise InputError(f"{self.path} links to {path}, which is missing. Keep the files together.")
            self.opened[path] = self.enter_context(h5py.File(path, "r", locking=False))
        file = self.opened[path]
        link = None if place == "/" else file.get(place, getlink=True)
        if isinstance(link, h5py.ExternalLink):
            yield from self._visit((path.parent / link.filename).resolve(), link.path, name)
            return
        item = file.get(place) if isinstance(link, h5py.SoftLink) else file[place]
        if isinstance(item, h5py.Dataset):
            require_own_data(self.path, item)
            yield name, item
        # Links can make a group its own member.
        elif isinstance(item, h5py.Group) and not isinstance(link, h5py.SoftLink) and (path, item) not in self.seen:
            self.seen.add((path, item))
            yield name, item
            for member in item:
                yield from self._visit(path, f"{place.rstrip('/')}/{member}", f"{name}.{member}".lstrip("."))


def require_own_data(path: Path, dataset: Any) -> None:
    """The library would read zeros from a missing source, and seek raw files in the working folder."""
    if dataset.is_virtual or dataset.external:
        raise InputError(
            f"{path}: {dataset.name} is a virtual dataset, or is stored in raw files. Save it as an ordinary dataset."
        )


def read_hdf5(path: Path) -> dict[str, Any]:
    """Return the datasets and attributes by their dotted names."""
    import h5py

    content: dict[str, Any] = {}
    with LinkedFiles(path) as files:
        items = list(files.items())
        require_unpacked(path, sum(getattr(item, "nbytes", 0) for _, item in items))
        for name, item in items:
            content |= {f"{name}.{key}".lstrip("."): value for key, value in item.attrs.items()}
            if isinstance(item, h5py.Dataset):
                content[name] = item[()]
    return content


def linked_files(path: Path) -> list[Path]:
    """List the files that reading this one opens. No data is read."""
    # The reader reports whatever the library raises at a damaged file, for this row alone.
    with LinkedFiles(path) as files, suppress(Exception):
        for _ in files.items():
            pass
    return list(files.opened)
