"""Sending work to machines that may not have the study's files."""

import atexit
import hashlib
import io
import pickle
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any

import cloudpickle

_UNPACKED: dict[str, Path | None] = {}


class Luggage:
    """The input files and the plug-in code, by their full paths. What is packed with it finds them anywhere."""

    def __init__(self, files: Iterable[Path], folder: Path) -> None:
        self.files = {str(file.resolve()): file.read_bytes() for file in files}
        self.folder = str(folder.resolve())
        self.digest = hashlib.sha256(pickle.dumps([self.folder, self.files])).hexdigest()

    def pack(self, value: Any) -> bytes:
        files, folder = self.files, self.folder

        class Packer(cloudpickle.Pickler):
            def persistent_id(self, part: Any) -> tuple[bool, bytes] | None:
                # A plug-in gets its files as text.
                is_path = isinstance(part, Path)
                name = str(part.resolve()) if is_path else part if type(part) is str else None
                return (is_path, name.encode()) if name and (name in files or (is_path and name == folder)) else None

        Packer(packed := io.BytesIO()).dump(value)
        return packed.getvalue()

    def unpack(self, packed: bytes) -> Any:
        root = self._root()

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, place: tuple[bool, bytes]) -> Path | str:
                path = _under(root, place[1].decode())
                return path if place[0] else str(path)

        return Unpacker(io.BytesIO(packed)).load()

    def _root(self) -> Path | None:
        """None if this machine has the very same files, and otherwise a private folder with copies."""
        if self.digest not in _UNPACKED:
            root = None
            if not all(_holds(Path(name), content) for name, content in self.files.items()):
                root = Path(tempfile.mkdtemp(prefix="catsim-lab-"))
                atexit.register(shutil.rmtree, root, ignore_errors=True)
                for name, content in self.files.items():
                    _under(root, name).parent.mkdir(parents=True, exist_ok=True)
                    _under(root, name).write_bytes(content)
            _UNPACKED[self.digest] = root
        return _UNPACKED[self.digest]


def _holds(file: Path, content: bytes) -> bool:
    try:
        return file.read_bytes() == content
    except OSError:
        return False


def _under(root: Path | None, name: str) -> Path:
    return Path(name) if root is None else root.joinpath(*PurePath(name).parts[1:])
