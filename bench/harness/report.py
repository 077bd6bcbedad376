"""Rows as Markdown tables, padded so that they read well in a terminal too."""

from statistics import geometric_mean


def format_seconds(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{format_number(seconds / scale)} {unit}"
    return f"{format_number(seconds / 1e-6)} µs"


def format_number(number):
    """Three significant digits, or all the whole ones."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _cells(row):
    """The row's text, in three runs of columns: ours, the peers', and what follows from them."""
    ours = {"gda": format_seconds(row.ours)} if row.ours else {}
    peers = {peer: format_seconds(seconds) for peer, seconds in row.best_variants.items()}
    derived = {
        name: figure if isinstance(figure, str) else format_number(figure)
        for name, figure in row.figures.items()
    }
    if row.ratio:
        derived["ratio"] = f"{format_number(row.ratio)}x"
    if row.share_of_limit:
        derived["of limit"] = f"{row.share_of_limit:.0%}"
    if row.target:
        derived["target"] = f"{'MISS ' if row.missed else ''}{row.target:.3g}x"
    return ours, peers, derived


def _geometric_means(rows):
    """Each column's mean ratio to gda, over the rows that have that column."""
    raced = [row for row in rows if row.ratio]
    if len(raced) < 2:
        return {}
    ratios = {"ratio": [row.ratio for row in raced]}
    for row in raced:
        for peer, seconds in row.best_variants.items():
            ratios.setdefault(peer, []).append(seconds / row.ours)
    means = {name: f"{format_number(geometric_mean(each))}x" for name, each in ratios.items()}
    if shares := [row.share_of_limit for row in raced if row.share_of_limit]:
        means["of limit"] = f"{geometric_mean(shares):.0%}"
    if any(row.target for row in raced):
        means["target"] = f"{sum(row.missed for row in raced)} missed"
    return means


def markdown_table(rows):
    """A table of `{case: Row}`; "ratio" is the fastest peer's time over gda's."""
    cells = {case: _cells(row) for case, row in rows.items()}
    runs = zip(*cells.values(), strict=True)
    columns = list(dict.fromkeys(name for run in runs for part in run for name in part))
    body = {case: ours | peers | derived for case, (ours, peers, derived) in cells.items()}
    if means := _geometric_means(rows.values()):
        body["geometric mean"] = means
    lines = [["case", *columns]]
    lines += [[case, *(text.get(name, "") for name in columns)] for case, text in body.items()]
    first, *rest = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in rest)])
    padded = ([case.ljust(first), *map(str.rjust, texts, rest)] for case, *texts in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in padded)
