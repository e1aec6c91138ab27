"""Which questions count as relational: those with a word for where one thing is beside another."""

import re

RELATIONAL = re.compile(
    r"\b(left|right|above|below|behind|beside|between|under|underneath|beneath"
    r"|near|nearest|closest|next to|in front of|on top of)\b",
    re.IGNORECASE,
)
