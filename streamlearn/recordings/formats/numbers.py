"""Numbers as people write them: 1,5 and 1.234,5 and $1,200 and 45%."""

import polars as pl

from streamlearn.recordings.formats.grid import Lines
from streamlearn.recordings.formats.source import Source

_EXPONENT = r"([eE][-+]?\d+)?"
_OTHER_MARK = {".": ",", ",": "."}
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_DRESSED_NUMBER = r"^'?[-+−–(]?\p{Sc}?\s?[-+−–]?[.,]?\d[\d.,．，'’\s]*" + _EXPONENT + r"\s?[%\p{Sc}]?\)?$"


class NumberStyle:
    """A file's decimal mark, settled by the first numbers that can be read in only one way."""

    def __init__(self, source: Source, mark: str | None, separator: str | None) -> None:
        self.mark = mark
        self._source = source
        self._separator = separator

    def settle(self, cells: pl.Series, lines: Lines) -> None:
        """`cells` are whole columns, end to end."""
        if self.mark is not None:
            return
        marked = cells.filter(cells.str.contains_any([".", ","]))
        if self._separator != ";" and not marked.str.contains(",", literal=True).any():
            if marked.str.contains(r"\.\d").any():
                self.mark = "."
            return
        written = marked.unique(maintain_order=True)
        bare = _undressed(written.str.strip_chars())
        doubtful = bare.str.contains(_AMBIGUOUS)
        votes = {
            mark: (bare.str.contains(_pattern(mark)) & ~bare.str.contains(_pattern(other)) & ~doubtful).sum()
            for mark, other in _OTHER_MARK.items()
        }
        if any(votes.values()):
            self.mark = max(votes, key=votes.__getitem__)
        elif doubtful.any():
            self._settle_by_custom(written.filter(doubtful), cells, lines)

    def plain(self, text: pl.Series, cells: pl.Series, lines: Lines) -> pl.Series:
        """`text` with each number spelled as a program would. `cells` serve to place an error."""
        mark = self.mark or "."
        bare = _undressed(text)
        fits = bare.str.contains(_pattern(mark)).fill_null(False)
        misfits = text.filter(~fits & bare.str.contains(_pattern(_OTHER_MARK[mark])))
        if len(misfits):
            index = cells.str.strip_chars().is_in(misfits.implode()).arg_true()[0]
            raise self._source.error(
                f"{cells[index]!r} does not fit the decimal mark {mark!r}; correct it, or pass --decimal",
                int(lines[index % len(lines)]),
            )
        number = bare.str.replace_all(_OTHER_MARK[mark], "", literal=True).str.replace(",", ".", literal=True)
        is_percentage = fits & text.str.contains("%", literal=True)
        if is_percentage.any():
            fraction = (number + "e-2").cast(pl.Float64, strict=False).cast(pl.String)
            number = fraction.zip_with(is_percentage & fraction.is_not_null(), number)
        return number.zip_with(fits, text)

    def _settle_by_custom(self, doubtful: pl.Series, cells: pl.Series, lines: Lines) -> None:
        with_comma = doubtful.str.contains(",", literal=True)
        if self._separator == ";" and with_comma.all():
            self.mark = ","
            self._source.note(f"{doubtful[0]!r} is read with a decimal comma; --decimal . says otherwise")
        elif self._separator != ";" and not with_comma.any():
            self.mark = "."
        else:
            example = doubtful.filter(with_comma)[0] if with_comma.any() else doubtful[0]
            raise self._source.error(
                f"{example!r} may be a fraction or in the thousands; pass --decimal . or --decimal ,",
                int(lines[(cells == example).arg_true()[0] % len(lines)]),
            )


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}]\d{{2,3}})*[{_OTHER_MARK[mark]}]\d{{3}}"
    return rf"^[-+]?((\d+|{grouped})([{mark}]\d*)?|[{mark}]\d+){_EXPONENT}$"


def _undressed(text: pl.Series) -> pl.Series:
    """Numbers without currency, percent sign or spaces between thousands; null for other text."""
    cell = pl.first()
    bare = (
        cell.str.normalize("NFKC")
        .str.strip_prefix("'")  # which keeps a spreadsheet from taking -0.2 for a formula
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace(r"[−–]", "-")
        .str.replace_all(r"\s?[%\p{Sc}]\s?", "")
        .str.replace_all(r"['’\s](\d{3})", "$1")
    )
    return text.to_frame().select(pl.when(cell.str.contains(_DRESSED_NUMBER)).then(bare)).to_series()
