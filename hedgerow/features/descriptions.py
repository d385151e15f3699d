"""What each derived or related column is, in words that a validator can check."""

from collections.abc import Iterable, Iterator

from hedgerow.schemas.contract import Aggregate, Contract, RelatedContract
from hedgerow.schemas.fields import spell_duration
from hedgerow.text import listed, quoted

_MEANINGS = {
    "count": "the number of rows {within}",
    "sum": "the sum of {column} {within}",
    "mean": "the mean of {column} {within}",
    "min": "the least {column} {within}",
    "max": "the greatest {column} {within}",
    "share": "the share of rows {within} whose {column} is {category}",
    "latest": "{column} in the latest row, or the greatest if several tie",
    "days_since_first": "the days since the first row",
    "days_since_latest": "the days since the latest row",
    "count_vs_usual": "the rate of rows {within}, divided by the rate since the first",
    "mean_vs_usual": "the mean of {column} {within}, less its mean so far",
    "value": "{column} in the matching row",
}


def definitions(contract: Contract, names: Iterable[str]) -> dict[str, str]:
    """Of the made columns among `names`, and of those that they are made from."""
    meanings = {name: " ".join(expression.sql.split()) for name, expression in contract.derived.items()}
    for table in contract.related.values():
        meanings |= {name: _meaning(one) for name, one in table.features.items()}
    return {name: meanings[name] for name in contract.needs(names) if name in meanings}


def scopes(contract: Contract) -> Iterator[str]:
    """Which rows are scored, and which related rows count for each."""
    if contract.where:
        yield f"Only rows where {' '.join(contract.where.sql.split())} are used and scored."
    for name, table in contract.related.items():
        if table.features:
            yield f"The features of {quoted(name)} come from its rows with {_counted(table, contract)}."


def made_columns_text(contract: Contract, names: Iterable[str]) -> str:
    """Empty if the spec makes no column and leaves out no row."""
    lines = [f"  {quoted(name)}: {meaning}" for name, meaning in definitions(contract, names).items()]
    return "\n".join([*scopes(contract), *(["These columns are computed:"] if lines else []), *lines])


def _meaning(one: Aggregate) -> str:
    return _MEANINGS[one.statistic].format(
        column=quoted(one.column or ""),
        category=quoted(one.category or ""),
        within="so far" if one.window == "all" else f"in the last {one.window}",
    )


def _counted(table: RelatedContract, main: Contract) -> str:
    same = f"the same {listed(map(quoted, table.key))}"
    if not table.time:
        return f"{same}, as they stand when they are read"
    before = f"more than {spell_duration(table.known_after)} before" if table.known_after else "before"
    days = f", and a {table.period or 'day'} counts once it is over" if table.daily or table.period else ""
    days += f", with {table.zone_doubt} hours allowed for an unknown time zone" if table.zone_doubt else ""
    days += f", each {quoted(table.id)} once" if table.id and not table.id_is_found else ""
    return f"{same} whose {quoted(table.time)} is {before} {quoted(main.moment or '')}{days}"
