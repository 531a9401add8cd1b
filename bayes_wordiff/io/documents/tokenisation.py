"""Splitting of texts into normalised tokens, and matching of phrases."""

import pkgutil
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import regex

from bayes_wordiff.errors import SpecError
from bayes_wordiff.io.documents.markup import strip_markup
from bayes_wordiff.io.parsing.column_names import normalise_name

type Tokeniser = Callable[[str], Iterable[str]]

# The word boundaries of Unicode Standard Annex 29 keep `can't` and `3.14` as one token.
_WORD = regex.compile(r"(?w)\b[\p{L}\p{N}].*?\b")
_SEGMENT = regex.compile(r"(?sw).+?\b|.")
_UNSPACED_RUN = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}\u30fc\uff70]+)")
_POSSIBLY_UNSPACED = re.compile("[\u0e00-\u1aff\u2e80-\uabff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]")
"""The blocks of the scripts without spaces in current use, which are much faster to search for than the scripts."""

_HYPHEN = re.compile("[\u2010-\u2013]")
_LINE_BREAK = re.compile(r"[\r\n]+")
_UNWRITABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")
"""A lone surrogate, which is left when an emoji is truncated, has no UTF-8 encoding. netCDF cannot store NUL."""


class TermExtractor:
    """The conversion of a document to the terms that are counted, with the options of `count`.

    Attributes
    ----------
    vocabulary : list of str, or None
        The normalised `words`, without repeats.
    """

    def __init__(
        self, tokeniser: str | Tokeniser, keep_case: bool, keep_markup: bool, words: Iterable[str] | None
    ) -> None:
        self._tokenise_text = _resolve_tokeniser(tokeniser)
        self._keep_case, self._keep_markup = keep_case, keep_markup
        self._normalise_token = lru_cache(2**18)(self._compute_normal_form)
        self.vocabulary = None if words is None else list(dict.fromkeys(self._normalise_tokens(words)))

        # A word of the vocabulary that the tokeniser would split or shorten is matched as a sequence.
        terms, is_built_in = self.vocabulary or [], self._tokenise_text is _split_words
        tokenise_term = str.split if is_built_in else self._tokenise_text
        token_sequences = {term: self._normalise_tokens(tokenise_term(term)) for term in terms}
        self._token_matcher = _PhraseMatcher({term: keys for term, keys in token_sequences.items() if len(keys) > 1})
        phrase_words = {term: _split_words(term) for term in terms if is_built_in and _split_words(term) != [term]}
        self._segment_matcher = _PhraseMatcher({term: self._split_segments(term) for term in phrase_words})
        self._first_phrase_words = {next(iter(words), "") for words in phrase_words.values()}

    def extract_terms(self, text: str | Sequence[str]) -> tuple[list[str], int] | None:
        """Return the tokens followed by the matched phrases, and the number of tokens.

        Return None for a text in a script without spaces, unless it has been tokenised by other means.
        """
        if not isinstance(text, str):
            return self._match_token_sequences(text)
        if not text.isascii():
            text = _replace_surrogates(text)
        plain_text = strip_markup(text)
        text = text if self._keep_markup else plain_text
        if self._tokenise_text is not _split_words:
            return self._match_token_sequences(self._tokenise_text(text))
        if text.isascii() or not _POSSIBLY_UNSPACED.search(text):
            tokens = self._normalise_tokens(_WORD.findall(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))
        elif _is_unspaced(plain_text):
            return None
        else:
            tokens = self._normalise_tokens(_split_words(text))
        if (first_words := self._first_phrase_words) and ("" in first_words or not first_words.isdisjoint(tokens)):
            return tokens + self._segment_matcher.find_phrases(self._split_segments(text)), len(tokens)
        return tokens, len(tokens)

    def _match_token_sequences(self, raw_tokens: Iterable[str]) -> tuple[list[str], int]:
        tokens = self._normalise_tokens(raw_tokens)
        return tokens + self._token_matcher.find_phrases(tokens), len(tokens)

    def _split_segments(self, text: str) -> list[str]:
        """Split `text` into words and punctuation marks, with "" for each run of whitespace."""
        text = _HYPHEN.sub("-", " ".join(text.split())).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        return list(map(self._normalise_token, _SEGMENT.findall(text)))

    def _normalise_tokens(self, tokens: Iterable[str]) -> list[str]:
        return list(filter(None, map(self._normalise_token, tokens)))

    def _compute_normal_form(self, token: object) -> str:
        text = _UNWRITABLE_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", _LINE_BREAK.sub(" ", str(token)))
        return normalise_name(text if self._keep_case else text.lower())


class _PhraseMatcher:
    """An index of phrases by the first item of their sequences, so that the time does not grow with their number."""

    def __init__(self, sequences: dict[str, list[str]]) -> None:
        self._phrases: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for phrase, sequence in sequences.items():
            self._phrases[tuple(sequence)].append(phrase)
            self._lengths[sequence[0]].add(len(sequence))

    def find_phrases(self, items: list[str]) -> list[str]:
        """Return a phrase for each occurrence of its sequence in `items`."""
        return [
            phrase
            for index, item in enumerate(items if self._phrases else ())
            if item in self._lengths
            for length in self._lengths[item]
            if index + length <= len(items)
            for phrase in self._phrases.get(tuple(items[index : index + length]), ())
        ]


def _replace_surrogates(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _is_unspaced(text: str) -> bool:
    """Test whether `text` has more characters in scripts without spaces than it has words in other scripts."""
    parts = _UNSPACED_RUN.split(text)
    return len(parts) > 1 and sum(map(len, parts[1::2])) > len(_WORD.findall(" ".join(parts[::2])))


def _split_words(text: str) -> list[str]:
    """Split at Unicode's word boundaries, but keep a run in a script without spaces, which they split by character."""
    parts = _UNSPACED_RUN.split(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    words = _WORD.findall(parts[0])
    for run, part in zip(parts[1::2], parts[2::2], strict=True):
        words += [run, *_WORD.findall(part)]
    return words


def _resolve_tokeniser(tokeniser: str | Tokeniser) -> Tokeniser:
    """Return the function for a callable, "words", "whitespace" or an importable "module:function"."""
    built_in: dict[Any, Tokeniser] = {"words": _split_words, "whitespace": str.split}
    with suppress(ImportError, AttributeError, ValueError):
        function = tokeniser if callable(tokeniser) else built_in.get(tokeniser) or pkgutil.resolve_name(tokeniser)
        if callable(function):
            return function
    raise SpecError(f"--tokeniser must be words, whitespace or an importable module:function, not {tokeniser!r}.")
