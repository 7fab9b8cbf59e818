"""Names from users and games, made safe for where they are written."""

import re
import zlib

# Windows' devices, and what a run's folder holds already.
_RESERVED = re.compile(
    r"(con|prn|aux|nul|com\d|lpt\d|checkpoints|snapshots|run_logs)(\.|$)"
    r"|.*\.(csv|json|yaml|safetensors|onnx)$",
    re.IGNORECASE,
)


def file_name(name: str) -> str:
    """Legal on Windows. A name that had to change gets a suffix, so that two never become one."""
    legal = re.sub(r"[^\w.+ -]", "_", name).strip(". ")[:50]
    if legal == name and legal and not _RESERVED.match(legal):
        return legal
    return f"{re.sub('[. ]', '_', legal)}-{zlib.crc32(name.encode(errors='replace')):08x}"


def csv_text(text: str) -> str:
    """A cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@", "'")) else text


def from_csv_text(cell: str) -> str:
    return cell.removeprefix("'")


def printable(text: str) -> str:
    """Without the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
