"""The docs have no dead link, and name every command, flag and field of the config."""

import argparse
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from chips_hermes import config
from chips_hermes.cli import parser

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/**/*.md", "bench/**/*.md", "web/*.md", "connector/*.md")
    for page in ROOT.glob(pattern)
)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    for block in tokens(page):
        for token in block.children or ():
            if token.type == "link_open":
                yield token.attrs["href"]
            elif token.type == "image":
                yield token.attrs["src"]


def anchors(page):
    """Name each heading as GitHub does, with a number after a name that comes again."""
    blocks, seen = tokens(page), Counter()
    for index, block in enumerate(blocks):
        if block.type == "heading_open":
            words = "".join(token.content for token in blocks[index + 1].children)
            name = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def targets(page):
    """Give each link to a file of the project, with that file and the anchor in it."""
    for link in links(page):
        url = urlsplit(link)
        if not url.scheme:
            file = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield link, file, unquote(url.fragment)


def dead_links(page):
    return [
        link
        for link, file, anchor in targets(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_has_no_dead_link(page):
    assert dead_links(page) == []


def test_a_missing_page_picture_or_heading_is_a_dead_link(tmp_path):
    (tmp_path / "other.md").write_text("# Other\n\n## `keep`, and its files\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Here\n\n[a](#here) [b](other.md#keep-and-its-files) [c](https://example.org/x)\n\n"
        "| A |\n| --- |\n| [d](gone.md) ![e](gone.png) [f](other.md#gone) [g](#other) |\n"
    )
    assert dead_links(page) == ["gone.md", "gone.png", "other.md#gone", "#other"]


@pytest.mark.parametrize("index", ["README.md", "docs/README.md"])
def test_an_index_links_to_every_page(index):
    linked = {file for _, file, _ in targets(ROOT / index)}
    assert set(ROOT.glob("docs/*/*.md")) - linked == set()


def test_a_page_that_the_code_names_exists():
    named = {
        name
        for pattern in ("chips_hermes/**/*.py", "bench/**/*.py", "connector/*.js")
        for source in ROOT.glob(pattern)
        for name in re.findall(r"\bdocs/[\w/-]+\.md", source.read_text(encoding="utf-8"))
    }
    assert [name for name in named if not (ROOT / name).is_file()] == []


def usages(command, words=()):
    """Give the words of each command and of each of its long flags, such as ("logs", "--json")."""
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield (*words, name)
                yield from usages(below, (*words, name))
        elif action.option_strings and action.dest not in ("help", "config_path"):
            yield (*words, action.option_strings[0])


def test_every_command_and_flag_is_in_the_docs():
    pages = [page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*/*.md")]
    said = [set(re.findall(r"[\w-]+", page)) for page in pages]
    missing = [
        usage for usage in usages(parser._parser()) if not any(set(usage) <= page for page in said)
    ]
    assert missing == []


def test_every_field_and_feature_has_a_row_in_the_configs_page():
    page = (ROOT / "docs/reference/config.md").read_text(encoding="utf-8")
    models = (config.Config, config.Agent)
    names = {field.alias for model in models for field in model.model_fields.values()}
    rows = set(re.findall(r"(?m)^\| `(\w+)` \|", page))
    assert {*names, *config.FEATURES} - rows == {"hookPort"}  # The Node bridge's, and ignored.
