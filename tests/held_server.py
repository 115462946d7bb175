"""The `kalmanlab` command, whose work stands still at its progress reports while a file exists.

    python held_server.py FILE [options]

No real job lasts long enough on every machine for a test to be sure of reaching Cancel.
"""

import sys
import time
from pathlib import Path

from kalmanlab_dashboard import cli, jobs

if __name__ == "__main__":
    hold, report = Path(sys.argv.pop(1)), jobs.progress

    def report_until_let_go(fraction):
        report(fraction)
        while hold.exists():
            time.sleep(0.02)
            report(fraction)

    jobs.progress = report_until_let_go
    cli.main()
