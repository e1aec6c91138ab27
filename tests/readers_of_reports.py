"""Opening a report as its readers do: in a browser, and with LaTeX."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
# Added to a copy of the page, whose own policy would forbid any script.
PROBE = """<script>addEventListener("load", () => { document.title = JSON.stringify({
  text: document.body.innerText,
  scripts: document.scripts.length - 1,
  fetched: performance.getEntriesByType("resource").map(one => one.name),
  images: [...document.images].map(one => [one.src.slice(0, 11), one.naturalWidth > 0]),
  links: [...document.links].map(one => one.getAttribute("href")),
  ids: [...document.querySelectorAll("[id]")].map(one => one.id),
  overflow: document.documentElement.scrollWidth - innerWidth,
}) })</script>"""


def in_chromium(page, scratch):
    """What the page shows, once it is known to stand alone."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    source = re.sub(r'<meta http-equiv="Content-Security-Policy".*?>', "", page.read_text())
    (copy := scratch / "page.html").write_text(source.replace("</head>", f"{PROBE}</head>"))
    options = ["--headless", "--disable-gpu", "--no-first-run", *QUIET.split()]
    options += ["--no-sandbox"] if os.geteuid() == 0 else []
    options += [f"--user-data-dir={scratch / 'profile'}", "--window-size=1280,900", "--dump-dom"]
    done = subprocess.run([browser, *options, copy.as_uri()], capture_output=True, check=True)
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", done.stdout.decode())[1]))
    assert (seen["scripts"], seen["fetched"]) == (0, [])
    assert set(map(tuple, seen["images"])) == {("data:image/", True)}
    assert set(seen["links"]) <= {f"#{one}" for one in seen["ids"]}
    assert len(set(seen["ids"])) == len(seen["ids"])
    assert seen["overflow"] <= 0
    return seen["text"]


def through_latex(document, scratch):
    """The text of the PDF."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdfLaTeX and pdftotext")
    command = ["pdflatex", "-halt-on-error", f"-output-directory={scratch}", document.name]
    done = subprocess.run(command, cwd=document.parent, input=b"", capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1500:]
    command = ["pdftotext", "-layout", scratch / f"{document.stem}.pdf", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()
