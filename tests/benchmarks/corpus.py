"""Synthetic facts and questions. Words follow Zipf's law, so common terms have long lists of matches, as in prose."""

import itertools
import random

_SYLLABLES = [onset + vowel for onset in "bdfgklmnprstvz" for vowel in "aeiou"]
_FILLER = ["the", "is", "of", "in", "for", "we", "to", "and"]
_TYPES = ["fact", "fact", "decision", "convention", "gotcha", "constraint", "procedure", "status"]


class Corpus:
    def __init__(self, seed, vocabulary=20_000):
        self._dice = dice = random.Random(seed)
        self._words = ["".join(dice.choices(_SYLLABLES, k=dice.randint(2, 4))) for _ in range(vocabulary)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, vocabulary + 1)))

    def _text(self, least, most):
        words = self._dice.choices(self._words, cum_weights=self._weights, k=self._dice.randint(least, most))
        words += self._dice.choices(_FILLER, k=len(words) // 2)
        self._dice.shuffle(words)
        return " ".join(words)

    def facts(self, count):
        return [
            {"content": self._text(8, 18).capitalize() + ".", "type": self._dice.choice(_TYPES)} for _ in range(count)
        ]

    def questions(self, count):
        return [f"What {self._text(3, 6)}?" for _ in range(count)]
