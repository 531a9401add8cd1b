"""Removal of URLs, HTML and placeholders."""

import time

import pytest

from bayes_wordiff.io.documents.markup import strip_markup


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a https://t.co/x1?b=1&amp;c=2 b WWW.example.org c pic.twitter.com/x1", "a b c"),
        ("[a](http://example.org/Rain_(film))b", "[a]( )b"),
        ("https://t.co/x1雨です", "雨です"),
        ("a &amp; b &amp;gt; caf&eacute; can&#39;t&nbsp;c", "a & b > café can't c"),
        ('<p class="x">a</p><p><b>R</b>ain<br/>b</p><!-- c --><script>if (d<e) f()</script>', "a Rain b"),
        ('<a href="x"><span>https://</span><span>example.org</span></a> #<span>tag</span>', "#tag"),
        ("\x1b[1;32ma\x1b[0m", "a"),
        ("&lt;p&gt;a&lt;/p&gt;", "a"),
        ("[deleted] a [ Removed by Reddit ] <Media omitted>", "a"),
    ],
)
def test_markup_is_removed(text, expected):
    assert " ".join(strip_markup(text).split()) == expected


@pytest.mark.parametrize("text", ["a <b and c> d <3", "R&D, cut&copy AT&T", "and/or node.js/react awww.", "[sic]"])
def test_plain_text_is_unchanged(text):
    assert strip_markup(text) == text


@pytest.mark.parametrize("unit", ["<a ", "<script>", "<!--", "a.", "&amp;amp;", "amp;", "http://(", " "])
def test_time_is_linear_in_unclosed_markup(unit):
    start_time = time.process_time()
    strip_markup("/ <a &" + unit * 50_000)
    assert time.process_time() - start_time < 2
