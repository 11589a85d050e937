"""A standalone Spark master with two workers on loopback, and jobs measured on it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark

BIN = Path(pyspark.__file__).with_name("bin")
DRIVER_MEMORY, EXECUTOR_MEMORY = "2g", "4g"


@dataclass(frozen=True)
class Cost:
    """`cpu` is of the driver and the cluster together. `jvm` and `python` are the driver's peak resident bytes, and
    `executor` those of one worker with all its processes. `load` is the machine's mean load average."""

    finished: bool
    seconds: float
    cpu: float
    jvm: float
    python: float
    executor: float
    load: float


@dataclass(frozen=True)
class Standalone:
    url: str
    workers: list[subprocess.Popen]
    environment: dict[str, str]

    def submit(self, arguments: list, log: Path, limit: float = float("inf"), kill_at: str | None = None) -> Cost:
        """The first worker is killed, with its executor, when the text `kill_at` appears in the log."""
        command = [BIN / "spark-submit", "--master", self.url, "--driver-memory", DRIVER_MEMORY]
        command += ["--executor-memory", EXECUTOR_MEMORY, "--conf", "spark.ui.enabled=false"]
        command += ["--conf", "spark.driver.host=127.0.0.1", "--conf", "spark.log.level=WARN", *arguments]
        start, cpu, peaks, loads = time.perf_counter(), {}, [0, 0, 0], []
        before = sum(used for worker in self.workers for _, _, used, _ in _usage(worker))
        with log.open("w") as stream:
            driver = subprocess.Popen(command, stdout=stream, stderr=stream, env=self.environment)
        try:
            while driver.poll() is None and time.perf_counter() - start < limit:
                own, *others = (list(_usage(process)) for process in (driver, *self.workers))
                cpu |= {pid: used for usage in (own, *others) for pid, _, used, _ in usage}
                now = [sum(size for _, name, _, size in own if (name == "java") == java) for java in (True, False)]
                now.append(max(sum(size for *_, size in usage) for usage in others))
                peaks, loads = list(map(max, peaks, now)), [*loads, os.getloadavg()[0]]
                if kill_at and kill_at in log.read_text(errors="replace"):
                    _end(self.workers[0])
                    kill_at = None
                with suppress(subprocess.TimeoutExpired):
                    driver.wait(0.5)
            finished, seconds = driver.poll() == 0, time.perf_counter() - start
        finally:
            _end(driver)
        return Cost(finished, seconds, sum(cpu.values()) - before, *peaks, sum(loads) / len(loads))


@contextmanager
def standalone(folder: Path) -> Iterator[Standalone]:
    """The machine's cores are shared between the two workers."""
    folder.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, cores, started = f"spark://127.0.0.1:{port}", max(os.cpu_count() // 2, 1), []
    environment = os.environ | {
        "SPARK_HOME": str(BIN.parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder / "local"),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": sys.executable,
    }

    def start(name: str, kind: str, *arguments: object) -> None:
        command = [BIN / "spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1", "--webui-port", "0"]
        with (folder / f"{name}.log").open("w") as log:
            started.append(subprocess.Popen([*command, *map(str, arguments)], stdout=log, stderr=log, env=environment))

    def wait(text: str, times: int) -> None:
        deadline = time.monotonic() + 180
        while (folder / "master.log").read_text().count(text) < times:
            if time.monotonic() > deadline or any(process.poll() is not None for process in started):
                raise SystemExit(f"The cluster did not start: see the logs in {folder}.")
            time.sleep(0.5)

    try:
        start("master", "master.Master", "--port", port)
        wait("New state: ALIVE", 1)
        for name in ("worker-1", "worker-2"):
            start(name, "worker.Worker", "--cores", cores, "--memory", EXECUTOR_MEMORY, "-d", folder / name, url)
        wait("Registering worker", 2)
        yield Standalone(url, started[1:], environment)
    finally:
        for process in reversed(started):
            _end(process)


def _family(process: subprocess.Popen) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        if process.poll() is None:
            return [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    return []


def _usage(process: subprocess.Popen) -> Iterator[tuple[int, str, float, int]]:
    for each in _family(process):
        with suppress(psutil.NoSuchProcess):
            yield each.pid, each.name(), sum(each.cpu_times()[:2]), each.memory_info().rss


def _end(process: subprocess.Popen) -> None:
    for each in _family(process):
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.wait()
