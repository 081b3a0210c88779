import inspect
import os
import re
import shutil
import subprocess
import sys

import pytest
from helpers import EXAMPLES, ROOT, import_gepard, refusal, run
from run_page import BLOCK, run_examples

import cffmpi

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_public_names():
    assert all(getattr(cffmpi, name) is not None for name in cffmpi.__all__)
    assert all(inspect.isfunction(getattr(cffmpi.report, name)) for name in cffmpi.report.__all__)
    manual = "".join(page.read_text() for page in PAGES)
    names = cffmpi.__all__ + cffmpi.report.__all__
    assert [name for name in names if not re.search(rf"(`|cffmpi\.|report\.){name}\b", manual)] == []


def test_everyday_commands_do_not_import_scipys_statistics():
    profiled = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    for words in ("train hermes --replicas 24", "info hermes.h5", "cffs hermes.h5 --xB 0.1 --t=-0.2"):
        imported = re.findall(r"\| +([\w.]+)$", run(*words.split(), env=profiled).stderr, re.MULTILINE)
        assert "numpy" in imported
        assert not [name for name in imported if name.startswith(("scipy.stats", "matplotlib"))]


def test_output_does_not_depend_on_the_locale(paper_file):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "χ² of mean" in run("info", paper_file, env=ascii_only).stdout


def test_a_message_quotes_a_cell_on_one_line(tmp_path):
    (tmp_path / "table.csv").write_text('observable,xB,t\n"Im\nH\x1b[2J",0.1,-0.1\n')
    assert "'Im?H?[2J' is no observable" in refusal("predict", "km09a", "table.csv")


def test_help_imports_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cffmpi", "--help"], capture_output=True, text=True
    )
    assert "train" in done.stdout
    assert not re.findall(r"\| +(?:numpy|numba|pandas|scipy|h5py|matplotlib|mpi4py)\b", done.stderr)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_of_the_docs_run(page):
    shutil.copytree(EXAMPLES, "examples")
    if "import gepard" in page.read_text():
        import_gepard()  # its first import warns
    run_examples(page)


def test_links_between_pages_lead_somewhere():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], page.name
