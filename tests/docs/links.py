#!/usr/bin/env python3
"""Checks that every relative link in README.md and docs/ leads to a file, and to a heading if it names one.

  links.py ROOT
"""

import re
import sys
from pathlib import Path

FENCED = re.compile(r"^[ \t]*```.*?^[ \t]*```", re.MULTILINE | re.DOTALL)
INLINE_CODE = re.compile(r"`[^`]*`")
LINK = re.compile(r"\]\(([^)\s]+)\)")
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(prose(page))}


def relative_links(page):
    return [link for link in LINK.findall(INLINE_CODE.sub("", prose(page))) if ":" not in link]


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


def problems(root):
    readme = root / "README.md"
    pages = sorted(root.glob("docs/*.md"))
    for page in [readme, *pages]:
        for link in relative_links(page):
            if not resolves(page, link):
                yield f"{page.relative_to(root)}: the link to {link} leads nowhere"
    for page in pages:
        if f"docs/{page.name}" not in relative_links(readme):
            yield f"README.md: no link leads to docs/{page.name}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or 0)
