"""Dependency parsing with Stanza: getting a parser, and parsing the questions."""
