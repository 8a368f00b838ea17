import re

import pytest
from support import ROOT, cli, needs_public_data

from bnnbench import BayesianLogisticRegression, BNNClassifier, BNNRegressor
from bnnbench.datasets.real import development_index, development_rows

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), flags=re.S)


def files_read(page):
    return re.findall(r'read_csv\("(.*?)"', "\n".join(examples(page)))


WITH_EXAMPLES = [
    pytest.param(page, id=page.name, marks=[needs_public_data] if files_read(page) else [])
    for page in PAGES
    if examples(page)
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in files_read(page):
        sources = development_index()["source"]
        (name,) = sources.index[sources.str.endswith(f"/{file}")]
        development_rows(name).to_csv(file, index=False)
    names = {}
    exec("\n".join(examples(page)), names)
    assert any(getattr(value, "__module__", "").startswith("bnnbench") for value in names.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_flag_in_an_example_exists():
    lines = [line for page in PAGES for line in re.findall(r"^bnnbench (\w+) (.*)", page.read_text(), flags=re.M)]
    assert len(lines) > 8
    for command, arguments in lines:
        known = re.findall(r"--[\w-]+", cli(command, "--help").stdout)
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(known), arguments


def test_the_api_page_names_every_option_and_call():
    page = set(re.findall(r"\w+", (ROOT / "docs" / "api.md").read_text()))
    for estimator in (BNNRegressor(), BNNClassifier(), BayesianLogisticRegression()):
        assert set(estimator.get_params()) <= page
        calls = {name for name in dir(estimator) if name.startswith(("predict", "sample_"))}
        assert calls <= page
