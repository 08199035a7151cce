import runpy

from tests.support import ROOT


def test_the_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "enforcement_page.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/enforcement_page.py"
