"""How long a reviewer waits, in Chromium, and how long the report takes. It needs Playwright, and chromium on PATH."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import tasks
from playwright.sync_api import sync_playwright

COMMAND = [sys.executable, "-m", "linkwright"]
# From a key going down until the next pair has been drawn.
DECIDE = """(key) => new Promise((done) => {
  const start = performance.now();
  const seen = new MutationObserver(() => {
    seen.disconnect();
    requestAnimationFrame(() => done(performance.now() - start));
  });
  seen.observe(document.querySelector("main"), { childList: true });
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def reviewing(run: Path, pairs: int) -> dict[str, str]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page, start = browser.new_page(), time.perf_counter()
        with subprocess.Popen([*COMMAND, "review", run, "--no-browser"], stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(server.stdout.readline().split()[-1])
                page.wait_for_selector(".pair")
                found = {"From the command to the first pair": f"{time.perf_counter() - start:.2f} s"}
                for queue in ("possible", "audit"):
                    start = time.perf_counter()
                    page.click(f"[data-queue={queue}]")
                    page.wait_for_selector("main[aria-busy=false]")
                    if queue == "audit":
                        found["Drawing the audit"] = f"{time.perf_counter() - start:.2f} s"
                    waits = []
                    while len(waits) < pairs and page.locator(".pair").count():
                        waits.append(page.evaluate(DECIDE, "mn"[len(waits) % 2]))
                        page.wait_for_timeout(300)  # far quicker than anyone reads
                    middle, high = np.percentile(waits, (50, 95))
                    found[f"Next pair, {queue}: median, 95th percentile"] = f"{middle:.0f} ms, {high:.0f} ms"
            finally:
                server.terminate()
                server.communicate()
    return found


@click.command()
@click.argument("name", default="full")
@click.option("--run", type=Path, help="Use a copy of this run folder, in place of linking NAME.")
@click.option("--work", type=Path, default=Path(__file__).with_name("work"))
@click.option("--pairs", default=100, help="The pairs to decide in each queue.")
def main(name: str, run: Path | None, work: Path, pairs: int) -> None:
    """NAME is a register, as for run.py."""
    folder = work / "review"
    shutil.rmtree(folder, ignore_errors=True)
    if run:
        shutil.copytree(run, folder)
    else:
        timed("link", *tasks.generated(name, work, 0, 1.0).files, "--id", "rid", "-o", folder)
    found = reviewing(folder, pairs) | {"The report": f"{timed('report', folder):.2f} s"}
    print("| Step | Time |\n|---|---|", *(f"| {step} | {value} |" for step, value in found.items()), sep="\n")


if __name__ == "__main__":
    main()
