"""Beta in each of several ranges of period, and a test that one exponent describes all of them."""
