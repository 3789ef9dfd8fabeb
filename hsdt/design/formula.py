"""Formulas such as `threshold ~ block * group + (block | participant)`. None is evaluated."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from hsdt.data.raw_table import column_key
from hsdt.errors import InputError, choices

Term = tuple[str, ...]  # the columns that are crossed; the intercept has none

GROUPINGS = ("participant", "item")
LONGEST_FORMULA = 500
MOST_COLUMNS = 8

_VARYING = re.compile(r"\(((?:[^()|]|\([^()|]*\))*)(\|\|?)([^()|]*)\)")
_QUOTED = re.compile(r"`[^`]*`")
_TYPED_COLUMN = re.compile(r"(factor|C|numeric)\(\s*`?([^()`]+?)`?\s*\)")


@dataclass(frozen=True)
class Varying:
    terms: tuple[Term, ...]
    correlated: bool = True


@dataclass(frozen=True)
class Formula:
    text: str
    terms: tuple[Term, ...]
    varying: dict[str, Varying]  # by grouping, where the formula says
    is_factor: dict[str, bool]  # by column, where the formula says
    subtracted: tuple[Term, ...] = ()  # by `- term`, or for the intercept by `0 +`

    @property
    def columns(self) -> list[str]:
        stated = [term for varying in self.varying.values() for term in varying.terms]
        return list(dict.fromkeys(name for term in [*self.terms, *stated] for name in term))


def split_formula(text: str) -> tuple[list[str], str]:
    """The parameters left of the tilde, and the text to its right."""
    left, tilde, right = text.partition("~")
    if not (tilde and left.strip() and right.strip()) or "~" in right:
        raise InputError(f"The formula {text!r} should look like 'parameter ~ column * column'.")
    return [name.strip() for name in left.split("+")], right.strip()


def parse_formula(text: str) -> Formula:
    """The right-hand side of a formula."""
    if len(text) > LONGEST_FORMULA:
        raise InputError(f"A formula may have {LONGEST_FORMULA} characters; one has {len(text)}.")
    is_factor: dict[str, bool] = {}
    varying: dict[str, Varying] = {}
    for terms, bars, grouping in _VARYING.findall(text):
        grouping = grouping.strip().casefold()
        if grouping not in GROUPINGS:
            raise InputError(
                f"In {text!r}, terms cannot vary over {grouping!r}. {choices(grouping, GROUPINGS)}"
            )
        if grouping in varying:
            raise InputError(f"{text!r} names {grouping} twice; put its terms in one bracket.")
        varying[grouping] = Varying(_terms(terms, text, is_factor), correlated=bars == "|")
    if "|" in _QUOTED.sub("", _VARYING.sub("", text)):
        raise InputError(
            f"The formula {text!r} has a | outside parentheses. Write varying terms as in "
            "'condition + (1 | participant)'."
        )
    terms = _terms(_VARYING.sub("1", text), text, is_factor)
    # Factors are coded symmetrically about the overall level, so that level is always there.
    terms = tuple(dict.fromkeys([(), *terms]))
    formula = Formula(text, terms, varying, is_factor, _find_subtracted_terms(text))
    if len(formula.columns) > MOST_COLUMNS:
        raise InputError(f"{text!r} uses more than {MOST_COLUMNS} columns; leave some out.")
    return formula


def find_ineffective_terms(formula: Formula, default_terms: Collection[Term] = ()) -> list[Term]:
    """The subtracted terms that stay in the model as a margin, or that it never had."""
    return [
        term
        for term in formula.subtracted
        if any(set(term) <= set(kept) for kept in formula.terms)
        or not (term in default_terms or set(term) <= set(formula.columns))
    ]


def cross_formula(column: str, formula: Formula) -> str:
    """As text: the formula with its population terms crossed with `column`."""
    if not formula.varying and not re.search(r"\b1\b", formula.text):
        return f"{column} * ({formula.text})"
    terms = _format_terms(formula, formula.terms)
    return _add_varying_terms(column if terms == "1" else f"{column} * ({terms})", formula)


def format_formula(formula: Formula) -> str:
    """The formula as a plain sum of its terms."""
    return _add_varying_terms(_format_terms(formula, formula.terms), formula)


def _add_varying_terms(text: str, formula: Formula) -> str:
    parts = [text]
    for grouping, varying in formula.varying.items():
        terms = _format_terms(formula, varying.terms) if varying.terms else ""
        terms = terms if () in varying.terms else f"0 + {terms}".removesuffix(" + ")
        parts.append(f"({terms} {'|' if varying.correlated else '||'} {grouping})")
    return " + ".join(parts)


def without_column(formula: Formula, name: str) -> tuple[str, str]:
    """As text: the terms that lack a column, and the rest of those that have it."""
    lacking = [term for term in formula.terms if name not in term]
    having = [tuple(c for c in term if c != name) for term in formula.terms if name in term]
    return _format_terms(formula, lacking), _format_terms(formula, having)


def _format_terms(formula: Formula, terms: Collection[Term]) -> str:
    def format_column(column: str) -> str:
        text = column if column.isidentifier() else f"`{column}`"
        kinds = {True: f"factor({text})", False: f"numeric({text})", None: text}
        return kinds[formula.is_factor.get(column)]

    return " + ".join(":".join(map(format_column, term)) for term in terms if term) or "1"


def _find_subtracted_terms(text: str) -> tuple[Term, ...]:
    # A column stands in for each bracket, since a 1 would restore an intercept that 0 removes.
    fixed_text = _VARYING.sub("participant", text)
    summed_text = re.sub(r"(`[^`]*`)|-", lambda match: match[1] or "+", fixed_text)
    kept_terms = _terms(fixed_text, text, {})
    all_terms = _terms(summed_text, text, {}) if summed_text != fixed_text else ()
    return tuple(term for term in dict.fromkeys([(), *all_terms]) if term not in kept_terms)


def _terms(text: str, whole: str, is_factor: dict[str, bool]) -> tuple[Term, ...]:
    import formulaic

    # Parsing expands every product, which takes exponential time.
    if text.count("*") >= MOST_COLUMNS or re.search(r"\*\*|\^", text):
        raise InputError(f"{whole!r} has a power or too many products; write the terms you need.")
    try:
        parsed: Any = formulaic.Formula(text)
        factors = [[f for f in term.factors if f.expr != "1"] for term in parsed]
    except Exception as error:  # formulaic lets several kinds escape
        reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).partition("\n")[0]
        raise InputError(
            f"Cannot read the formula {whole!r}: join column names with +, * or :. ({reason})"
        ) from error
    return tuple(tuple(_column(factor, whole, is_factor) for factor in term) for term in factors)


def _column(factor: Any, whole: str, is_factor: dict[str, bool]) -> str:
    if factor.eval_method.value == "lookup":
        return column_key(factor.expr)
    if typed := _TYPED_COLUMN.fullmatch(factor.expr):
        is_factor[column_key(typed[2])] = typed[1] != "numeric"
        return column_key(typed[2])
    raise InputError(
        f"In {whole!r}, {factor.expr!r} is not a column. A formula holds column names, factor(x) "
        "and numeric(x); compute anything else in the data first."
    )
