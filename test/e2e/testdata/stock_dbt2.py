"""Run dbt 2.0's own program once for each list of arguments, and record how each ended."""

import json
import subprocess
import sys
from pathlib import Path

results, commands = Path(sys.argv[1]), json.loads(sys.argv[2])
for number, arguments in enumerate(commands):
    ended = subprocess.run(["/opt/dbt2/bin/dbt", *arguments], capture_output=True, check=False)
    (results / f"{number}.stdout").write_bytes(ended.stdout)
    (results / f"{number}.stderr").write_bytes(ended.stderr)
    (results / f"{number}.exit").write_text(str(ended.returncode))
