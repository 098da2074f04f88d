"""Where the templates and static files are: inside the package once it is installed, and else beside it."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_FOLDER = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
TEMPLATES = _FOLDER / "templates"
STATIC = _FOLDER / "static"
