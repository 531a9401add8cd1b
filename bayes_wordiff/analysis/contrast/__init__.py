"""Differences in beta between corpora, and their random-effects meta-analysis."""
