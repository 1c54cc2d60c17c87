"""Read the chosen columns of a text table, with or without a title or header."""

from collections.abc import Iterator
from dataclasses import dataclass

from channel.traces.cells import MISSING, is_comment, is_heading, name_key
from channel.traces.header import Header, find_header
from channel.traces.rows import Row, find_separator, read_rows, sample_rows
from shared.errors import InputError, suggest

MAX_ROWS = 5_000_000


@dataclass
class Column:
    name: str
    lines: list[int]
    cells: list[str]

    def error(self, row: int, problem: str) -> InputError:
        return InputError(
            f"line {self.lines[row]}, column '{self.name}': '{self.cells[row]:.60}' {problem}"
        )


def _index(wanted: int | str, header: list[str], width: int) -> int:
    places = [place for place, name in enumerate(header) if name_key(name) == name_key(str(wanted))]
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are named '{wanted}'. Choose one by its number.")
    if isinstance(wanted, int) and 1 <= wanted <= width:
        return wanted - 1
    if places:
        return places[0]
    if not header:
        raise InputError(f"no column '{wanted}'. With no header, give a number from 1 to {width}.")
    nearest = suggest(str(wanted), header)
    hint = f" {nearest}" if nearest.endswith("?") else ""
    raise InputError(
        f"no column '{wanted}'.{hint} The columns are: {', '.join(filter(None, header))}."
    )


def read_columns(
    text: str, value: int | str | None, time: int | str | None
) -> tuple[Column, Column | None]:
    """The value column and the time column. Each is a header name or a number from 1."""
    separator = find_separator(text, value, time)
    sample = sample_rows(read_rows(text, separator))
    if not sample:
        raise InputError("the file is empty.")
    header = find_header(sample, separator, [n for n in (value, time) if isinstance(n, str)])
    names, width = header.names, header.width
    time_place = None if time is None else _index(time, names, width)
    if value is None:
        data = (cells for line, cells in sample if line > header.line and not is_comment(cells))
        used = {p for cells in data for p, cell in enumerate(cells[:width]) if cell}
        if len(others := used - {time_place}) != 1:
            raise InputError(f"give 'column', one of: {', '.join(names) or f'1 to {width}'}.")
        value = others.pop() + 1
    places = [_index(value, names, width), *([] if time_place is None else [time_place])]
    if len(set(places)) < len(places):
        raise InputError("column and time_column are the same column.")

    lines: list[int] = []
    units = header.units + [""] * width
    columns = [
        Column(f"{names[p]} {units[p]}".strip() if names else str(p + 1), lines, []) for p in places
    ]
    rows: Iterator[Row] = (
        (line, cells)
        for line, cells in read_rows(text, separator)
        if line > header.line and not (cells and (is_comment(cells) or cells == header.cells))
    )
    if time is None and width == 1:
        rows = _refuse_blank_lines(rows, header, isinstance(value, str))
    filled = 0
    for line, cells in rows:
        # With no time column, a row of empty cells takes up a sample period.
        if not (cells if time is None else any(cells)):
            continue
        # With no time to check, a stray line of text would pass for a missing value.
        stray = time is None and len(cells) == 1 and _is_text(cells[0])
        if any(cells[width:]) or (len(cells) < width and (separator == " " or stray)):
            raise InputError(
                f"line {line} has {len(cells)} cells, where the table has {width} columns."
            )
        lines.append(line)
        for column, place in zip(columns, places, strict=True):
            column.cells.append(cells[place] if place < len(cells) else "")
        if len(cells) == 1 or any(cells):
            filled = len(lines)
        if len(lines) > MAX_ROWS:
            raise InputError(f"more than the limit of {MAX_ROWS:,} rows.")
    for column in columns:  # A spreadsheet saves the unused rows below a table as bare separators.
        del column.cells[filled:], column.lines[filled:]
    return columns[0], columns[1] if time is not None else None


def _is_text(cell: str) -> bool:
    return cell.casefold() not in MISSING and not any(map(str.isdigit, cell))


def _refuse_blank_lines(rows: Iterator[Row], header: Header, named: bool) -> Iterator[Row]:
    """In a single column, a blank line may be a missing value, unless one follows every row."""
    spacings: list[int] = []
    blanks = first_blank = 0
    headed = named or any(map(is_heading, header.names))
    for line, cells in rows:
        if cells:
            spacings.append(blanks)
            blanks = 0
            yield line, cells
        elif spacings or headed:
            blanks += 1
            first_blank = first_blank or line
    if any(spacings):
        lead, *between = spacings
        if len(set(between)) != 1 or lead > between[0] or sum(map(bool, spacings)) < 2:
            raise InputError(
                f"line {first_blank} is blank, which in a single column may be a missing value. "
                "Write NaN for each missing value, and remove the other blank lines."
            )
