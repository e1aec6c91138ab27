"""The manual's examples, for tests to run."""

import re

from ruamel.yaml import YAML
from workspaces import REPOSITORY

PAGES = {page.name: page for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]}


def examples(page, language):
    text = PAGES[page].read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def settings(page):
    return [YAML(typ="safe").load(example) for example in examples(page, "yaml")]


def run_commands(workspace, page, changes=None):
    """Every shell example of the page. `changes` shorten what takes hours or needs the network."""
    script = "".join(examples(page, "sh"))
    for old, new in (changes or {}).items():
        assert old in script
        script = script.replace(old, new)
    assert script
    return workspace.run("sh", "-e", "-c", script)
