"""HEPData's tables as rows: each point with the kinematics of its bin, its block's qualifiers and the bin's means."""

import math
import re
from typing import Any

from cffmpi.errors import InputError
from cffmpi.measurements.entry import DataEntry
from cffmpi.measurements.hepdata_blocks import Block, Point
from cffmpi.measurements.hepdata_cells import Span, beams_of, span_of, stat_and_syst
from cffmpi.measurements.labels import bare, factor_for, split_unit, variable_of
from cffmpi.measurements.naming import chosen_names, meaning
from cffmpi.measurements.sheet import Sheet, is_missing, number, plain, sheet_of_rows

_EDGE = re.compile(r".*\s(LOW|HIGH)", re.IGNORECASE)
_NEEDED = {"Q²": ("Q2", "Q"), "W": ("W", "xB", "nu"), "t": ("t", "t_prime", "t_limit")}
_OF_NO_USE = ("sqrts", "√s", "keywordreactions")  # HEPData often gives W as √s

Row = dict[str, Any]


def _is_reaction(label: str) -> bool:
    return re.fullmatch(r"re(action)?(\(.*\))?", bare(label)) is not None


class _Reader:
    """Turns the blocks of the file `origin` into rows, as far as the card's `entry` leaves that to the file."""

    def __init__(self, blocks: list[Block], origin: str, entry: DataEntry) -> None:
        self.origin, self.entry = origin, entry
        self.means = [block for block in blocks if variable_of(block.label)]
        self.ignored = {plain(name) for name in entry.ignore if isinstance(name, str)}
        self.mapped = {plain(name) for name in entry.columns.values() if isinstance(name, str)}

    def place(self, block: Block) -> str:
        """How a message names a block."""
        return f"{self.origin}: the block at line {block.line}"

    def variable(self, label: str) -> str | None:
        """Our name for a label, unless the card has its own use for it."""
        return None if plain(label) in self.ignored | self.mapped else variable_of(label)

    def span(self, label: str, cell: str, line: int) -> Span:
        """In our units. The sign of t is left as it is."""
        place, name = f"{self.origin}, line {line}", variable_of(label) or ""
        if is_missing(cell):
            return Span(math.nan)
        if not (found := span_of(cell)):
            raise InputError(f"{place}: '{cell}' is not understood as a value or a range of {label}.")
        by_card = name == "phi" and "phi" in self.entry.units.model_fields_set
        factor = 1 if by_card else factor_for(name, found.unit or split_unit(label)[1], place)
        return Span(factor * found.value, factor * found.low, factor * found.high)

    def put(self, row: Row, name: str, value: float) -> None:
        """Whether a table writes t, −t or |t|, it is negative."""
        if name in ("t", "t_prime"):
            value = abs(value) if name == "t" and self.entry.units.t in ("-t", "tmin-t") else -abs(value)
        if not math.isnan(value):
            row[name] = value

    def fixed(self, block: Block) -> tuple[Row, dict[str, str]]:
        """What the qualifiers say of all the block's points, and which variables they give only as a range."""
        row: Row = {}
        ranges = {}
        for label, cell in block.qualifiers:
            if name := self.variable(label):
                found = self.span(label, cell, block.line)
                self.put(row, name, found.value)
                if math.isnan(found.value):
                    ranges[name] = cell
                if name == "t" and self.is_integrated(block) and (limit := _t_limit(found)):
                    row["t_limit"] = limit
            elif plain(label) in self.ignored | self.mapped:
                row[label] = cell
        reactions = [cell for label, cell in block.qualifiers if _is_reaction(label)]
        listed = [
            cell for label, cells in block.qualifiers if label == "keyword reactions" for cell in cells.split("|")
        ]
        if not any(_is_reaction(label) for label in self.ignored):
            texts = [text.strip() for text in reactions or listed if text.strip()]
            row |= beams_of(texts, self.place(block), any_will_do=not reactions)
        return row, ranges

    def is_integrated(self, block: Block) -> bool:
        """Whether it holds `sigma`, the cross section integrated over t."""
        found = meaning(str(self.entry.constants.get("observable", split_unit(block.label)[0])), self.entry)
        return found is not None and found.observable == "sigma"

    def own(self, point: Point) -> Row:
        """The independent variables. A bin without a value counts at its centre."""
        row: Row = {}
        for label, cell in point.cells.items():
            if name := self.variable(label):
                found = self.span(label, cell, point.line)
                self.put(row, name, (found.low + found.high) / 2 if math.isnan(found.value) else found.value)
            elif _EDGE.fullmatch(label) or plain(label) in self.ignored | self.mapped:
                row[label] = cell
            else:
                raise InputError(
                    f"{self.origin}, line {point.line}: the variable '{label}' is not understood. In the card's "
                    "[[data]], say which it is with `columns`, or list it in `ignore`."
                )
        return row

    def mean_kinematics(self, block: Block) -> list[Row]:
        """For each point, what the blocks such as `<Q**2>` with the same bins and qualifiers say."""
        rows: list[Row] = [{} for _ in block.points]
        bins, qualifiers = [point.cells for point in block.points], dict(block.qualifiers)
        for means in self.means:
            agrees = all(qualifiers.get(label, cell) == cell for label, cell in means.qualifiers)
            if not agrees or [point.cells for point in means.points] != bins:
                continue
            name = variable_of(means.label) or ""
            for row, point in zip(rows, means.points, strict=True):
                earlier = row.get(name)
                self.put(row, name, self.span(means.label, point.value, point.line).value)
                if earlier not in (None, row.get(name)):
                    raise InputError(f"{self.origin}, line {point.line}: an earlier block gives another mean {name}.")
        return rows

    def measurement(self, point: Point) -> Row:
        """An empty bin is 0 ± 0."""
        if is_missing(point.value):
            return {"value": 0.0, "stat": 0.0}
        try:
            stat, syst = stat_and_syst(point.errors, number(point.value))
        except ValueError as error:
            cell = str(error).rpartition(": ")[2]
            raise InputError(f"{self.origin}, line {point.line}: {cell} is not a number.") from None
        return {"value": number(point.value), "stat": stat, "syst": syst}

    def refuse_incomplete(self, block: Block, found: set[str | None], ranges: dict[str, str]) -> None:
        """Name the block, and what it says instead of a needed value."""
        given = {*found, *self.entry.constants, *self.entry.columns}
        place = self.place(block)
        integrated = self.is_integrated(block)
        if integrated and ("t" in found or ("t" in ranges and "t_limit" not in given)):
            raise InputError(f"{place} is a cross section in a bin of t, but `sigma` is integrated from tmin.")
        if integrated and "t_limit" not in given:
            raise InputError(f"{place} does not say up to which |t| it is integrated. Give `constants.t_limit`.")
        missing = {shown: names for shown, names in _NEEDED.items() if given.isdisjoint(names)}
        for name in (name for names in missing.values() for name in names if name in ranges):
            raise InputError(
                f"{place} gives {name} only as the range '{ranges[name]}'. Give its mean with `constants.{name}`."
            )
        if missing:
            lacks = ("neither " if len(missing) > 1 else "no ") + " nor ".join(missing)
            keys = " and ".join(f"`constants.{names[0]}`" for names in missing.values())
            raise InputError(f"{place} gives {lacks}. Give {keys} in the card's [[data]].")

    def rows(self, block: Block) -> list[tuple[int, Row]]:
        """Each point's line and cells."""
        name, unit = split_unit(block.label)
        fixed, ranges = self.fixed(block)
        if re.match("slope|power", bare(name)):
            raise InputError(
                f"{self.place(block)} holds '{name}', a parameter fitted to cross sections. "
                "Use the table of those, or choose the file's other blocks with `observables`."
            )
        if not (meaning(name, self.entry) or "observable" in self.entry.constants):
            raise InputError(
                f"{self.place(block)} holds '{name}', which is not understood as an "
                "observable. In the card's [[data]], say which it is with `aliases`, or choose "
                "others with `observables`."
            )
        rows = []
        for point, means in zip(block.points, self.mean_kinematics(block), strict=True):
            own = self.own(point)
            row = fixed | own | means
            # A bin's mean wins over its centre, also where one is of t and the other of t′, or of W and xB.
            for names in _NEEDED.values():
                best = next((set(names) & set(found) for found in (means, own) if set(names) & set(found)), set(names))
                row = {key: cell for key, cell in row.items() if key in best or key not in names or key == "t_limit"}
            if not is_missing(point.value):
                self.refuse_incomplete(block, {*row, *map(self.variable, point.cells)}, ranges)
            rows.append((point.line, row | {"observable": name, "units": unit} | self.measurement(point)))
        return rows

    def refuse_unknown_differences(self, blocks: list[Block]) -> None:
        """A qualifier that tells blocks apart may say anything about them, so it must be understood."""
        seen: dict[tuple[str, str], str] = {}
        for block in blocks:
            for label, cell in block.qualifiers:
                key = re.sub(r"[()]", "", bare(split_unit(label)[0]))
                known = variable_of(label) or _is_reaction(label) or key in _OF_NO_USE
                if known or plain(label) in self.ignored | self.mapped:
                    continue
                if (other := seen.setdefault((block.label, label), cell)) != cell:
                    raise InputError(
                        f"{self.origin}: the qualifier '{label}' is '{cell}' for the block at line {block.line} and "
                        f"'{other}' before, and is not understood. Say which it is with `columns`, "
                        "or list it in `ignore`."
                    )


def _t_limit(span: Span) -> float | None:
    """The largest |t| of a range that starts at t = 0, such as `< 1` or `0 TO 1`."""
    ends = [abs(end) for end in (span.low, span.high) if math.isfinite(end) and end]
    reaches_zero = span.low <= 0 <= span.high
    return ends[0] if len(ends) == 1 and reaches_zero else None


def read_hepdata(blocks: list[Block], origin: str, entry: DataEntry) -> Sheet:
    """A row for each point of the dependent variables that the card's `observables` chooses."""
    reader = _Reader(blocks, origin, entry)
    measured = [block for block in blocks if not variable_of(block.label)]
    if not measured:
        raise InputError(f"{origin} has no block of measured values.")
    chosen = chosen_names([split_unit(block.label)[0] for block in measured], entry, origin)
    measured = [block for block in measured if split_unit(block.label)[0] in chosen]
    rows = [row for block in measured for row in reader.rows(block)]
    reader.refuse_unknown_differences(measured)
    return sheet_of_rows(origin, rows)
