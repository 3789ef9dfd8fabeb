"""Names for derived columns and dimensions that cannot collide with the user's names."""

from collections.abc import Collection, Iterable

_SCORE_TABLE_COLUMNS = ("participant", "r_hat", "converged")


def make_unique(name: str, taken: Collection[object]) -> str:
    """`name`, with as many trailing underscores as keep it out of `taken`."""
    while name in taken:
        name += "_"
    return name


def name_score_columns(scores: Iterable[str], suffix: str = "sd") -> dict[str, tuple[str, str]]:
    """The columns of scores.csv for each score's value and for its SD or standard error.

    Where `drift_sd` is a score itself, the SD of `drift` is `drift_posterior_sd`.
    """
    scores = list(scores)
    taken, columns = {*scores, *_SCORE_TABLE_COLUMNS}, {}
    for score in scores:
        value_column = make_unique(score, taken) if score in _SCORE_TABLE_COLUMNS else score
        error_column = f"{value_column}_{suffix}"
        if error_column in taken and suffix == "sd":
            error_column = f"{value_column}_posterior_sd"
        error_column = make_unique(error_column, taken)
        columns[score] = (value_column, error_column)
        taken |= {value_column, error_column}
    return columns
