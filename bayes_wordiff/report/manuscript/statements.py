"""The statements that make up a paragraph, and their merging over several corpora."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from bayes_wordiff.report.inputs import ReportInputs
from bayes_wordiff.utils.formatting import join_phrases


class Statement(NamedTuple):
    """A sentence without its full stop. It refers to no other sentence, since merging can separate them.

    It starts with a word of this package and not with a user's text, because its first letter can be lowered.
    """

    predicate: str
    value: str = ""
    """The end of the sentence. Corpora that differ only in it share one sentence, which lists their values."""


type Describer = Callable[[ReportInputs], Iterable[Statement]]


def merge_statements(describers: Iterable[Describer], corpora: Sequence[ReportInputs]) -> Iterator[str]:
    """Yield each describer's sentences once, with the names of the corpora in those that do not apply to all."""
    for describe in describers:
        indexed = [(index, item, inputs.name) for inputs in corpora for index, item in enumerate(describe(inputs))]
        names_by_predicate: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for _, statement, name in sorted(indexed, key=lambda entry: entry[0]):
            names_by_predicate[statement.predicate][statement.value].append(name)
        for predicate, names_by_value in names_by_predicate.items():
            yield _format_sentence(predicate, names_by_value, len(corpora))


def _format_sentence(predicate: str, names_by_value: dict[str, list[str]], corpus_count: int) -> str:
    if len(names_by_value) > 1:
        clauses = [f"{value} for {join_phrases(names)}" for value, names in names_by_value.items()]
        if any(", " in clause or " and " in clause for clause in clauses):
            return f"{predicate} {'; '.join(clauses[:-1])}; and {clauses[-1]}."
        return f"{predicate} {join_phrases(clauses)}."
    ((value, names),) = names_by_value.items()
    sentence = f"{predicate} {value}".rstrip() + "."
    if len(names) == corpus_count:
        return sentence
    is_capitalised_warning = sentence[:2].isalpha() and sentence[:2].isupper()
    return f"For {join_phrases(names)}, {sentence if is_capitalised_warning else sentence[0].lower() + sentence[1:]}"
