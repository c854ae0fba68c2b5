import pytest

from hack.generate import ROOT, generated_files


def test_the_source_root_does_not_shadow_the_standard_library():
    assert not (ROOT / "operator/__init__.py").exists()


@pytest.mark.parametrize(("path", "text"), generated_files().items(), ids=[path.name for path in generated_files()])
def test_generated_files_are_current(path, text):
    current = path.read_text() == text
    assert current, "run `make generate`"
