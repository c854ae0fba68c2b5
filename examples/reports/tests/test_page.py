import shutil

from playwright.sync_api import expect, sync_playwright

from .service import KEYS
from .test_failures import go_on

MARKUP = '<img src=x onerror="document.title=1"> & <b>Café</b>'
QUIET = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def test_the_page_starts_follows_cancels_and_downloads_reports(service, start_worker, tmp_path):
    start_worker()
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.set_default_timeout(90_000)
        page.goto(service.url)

        def start(title, period="last-year", key=KEYS["acme"]):
            for label, text in {"API key": key, "Title": title, "Period": period}.items():
                page.get_by_label(label).fill(text)
            page.get_by_role("button", name="Start").click()

        newest = page.get_by_role("article").first
        start("Refused", key="wrong")
        expect(page.get_by_role("alert")).to_have_text("unknown API key")

        start(MARKUP, "1999")
        expect(newest.get_by_role("status")).to_have_text("failed, the ledger has no entries for 1999")
        expect(newest.get_by_role("heading")).to_have_text(MARKUP)
        expect(page.locator("main img, main b")).to_have_count(0)
        newest.get_by_role("button", name="Retry").click()
        expect(newest.get_by_role("status")).to_contain_text("failed, attempt 2")

        start("waits")
        expect(newest.get_by_role("status")).to_have_text("running, 25%")
        newest.get_by_role("button", name="Cancel").click()
        expect(newest.get_by_role("status")).to_have_text("cancelled")

        start("waits")
        expect(newest.get_by_role("status")).to_have_text("running, 25%")
        expect(newest.get_by_role("progressbar")).to_have_js_property("value", 0.25)
        page.screenshot(path=tmp_path / "page.png", full_page=True)
        go_on(service)
        with page.expect_download() as download:
            newest.get_by_role("button", name="Download").click()
        file = service.acme.get(f"/reports/{newest.get_attribute('id')}/file").content
        assert download.value.path().read_bytes() == file
