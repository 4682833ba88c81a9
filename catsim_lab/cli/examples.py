"""The shipped studies, as examples to start from."""

import re
from pathlib import Path

from catsim_lab.errors import InputError, suggestion

# A wheel holds the studies beside this file, and a checkout at its top level.
_PACKED = Path(__file__).parent / "studies"
FOLDER = _PACKED if _PACKED.is_dir() else Path(__file__).parents[2] / "studies"


def examples() -> dict[str, str]:
    """Each example's name, with the question in its first line."""
    files = sorted(FOLDER.glob("*.toml"))
    return {file.stem: file.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for file in files}


def copy_example(name: str, target: Path) -> list[str]:
    """Copies the study and the files that it names, unless that would replace a different file."""
    name = name.removesuffix(".toml")
    if name not in examples():
        raise InputError(f"There is no example '{name}'. {suggestion(name, examples())}")
    text = (FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    named = [file for file in re.findall(r'"([\w-]+\.\w+)[":]', text) if (FOLDER / file).is_file()]
    files = {file: (FOLDER / file).read_bytes() for file in (f"{name}.toml", *named)}
    for file, content in files.items():
        if (target / file).exists() and (target / file).read_bytes() != content:
            raise InputError(f"{target / file} exists and differs from the example's. Move it, or use another folder.")
    for file, content in files.items():
        (target / file).write_bytes(content)
    return list(files)
