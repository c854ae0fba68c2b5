import re
from typing import get_args

import pytest

from hack.host import ROOT
from workerpool.api.documents import parse_documents
from workerpool.api.spec import Spec
from workerpool.fleet.diagnosis import BY_GRAVITY
from workerpool.sources import errors

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_every_link_leads_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def pools_shown():
    for page in PAGES:
        for block in re.findall(r"^```yaml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            for document in parse_documents(block.encode(), page.name):
                if document.body.get("kind") == "WorkerPool":
                    yield pytest.param(document.body["spec"], id=page.name)


@pytest.mark.parametrize("spec", list(pools_shown()))
def test_every_manifest_is_valid(spec):
    assert Spec.model_validate(spec, extra="forbid").drain.timeout > 0


def test_the_readme_opens_with_the_manifest_that_the_tests_apply():
    assert (ROOT / "examples/workerpool.yaml").read_text() in (ROOT / "README.md").read_text()


def test_troubleshooting_covers_every_reason_of_a_source_or_a_drain():
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert [reason for reason in (*get_args(errors.Reason), *BY_GRAVITY) if f"`{reason}`" not in page] == []
