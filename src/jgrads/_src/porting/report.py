"""Lists what needs a person, by the new file and its line."""

from pathlib import Path

from jgrads._src.porting.source.file import MARK


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


class Report:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._changed = self._unchanged = self._failed = 0

    def add(self, path: Path, line: int | None, note: str) -> None:
        self._lines.append(f"{path}:{line}: {note}" if line else f"{path}: {note}")

    def add_failure(self, path: Path, line: int | None, cause: str) -> None:
        self._failed += 1
        self.add(path, line, f"Copied as it is, since it does not parse: {cause}.")

    def add_module(self, path: Path, source: bytes, is_changed: bool) -> None:
        """Lists the marks in `source`, each at the line of code that it stands above."""
        self._changed += is_changed
        self._unchanged += not is_changed
        notes = []
        for number, line in enumerate(map(bytes.strip, source.splitlines()), 1):
            if line.startswith(MARK.encode()):
                notes.append(line[len(MARK) :].decode("ascii", "replace"))
            elif line and not line.startswith(b"#"):
                while notes:
                    self.add(path, number, notes.pop(0))

    def __str__(self) -> str:
        summary = f"Ported {_count(self._changed, 'Python file')}, and copied "
        summary += f"{self._unchanged} that needed no change"
        summary += f" and {self._failed} that did not parse." if self._failed else "."
        if self._lines:
            summary += f" Left for a person: {_count(len(self._lines), 'place')}."
        return "\n".join([*self._lines, summary])
