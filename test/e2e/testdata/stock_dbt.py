"""Run dbt's own command line once for each list of arguments, and record how each ended.

Each command has a process of its own, forked after dbt is imported, since that takes seconds.
"""

import json
import os
import sys
from pathlib import Path

from dbt.cli.main import cli

results, commands = Path(sys.argv[1]), json.loads(sys.argv[2])
for number, arguments in enumerate(commands):
    if not (child := os.fork()):
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(results / f"{number}.{name}", os.O_WRONLY | os.O_CREAT), descriptor)
        sys.argv = ["dbt", *arguments]
        sys.exit(cli())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    (results / f"{number}.exit").write_text(str(status))
