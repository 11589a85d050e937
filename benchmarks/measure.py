"""Run a command, and print its exit status, seconds, CPU seconds and peak bytes as JSON. Its output goes to stderr.

A process starts with its parent's peak memory on its account, so the parent must be as small as this one.
"""

import json
import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
    seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"status": status, "seconds": seconds, "cpu": used.ru_utime + used.ru_stime, "peak": peak}))
