"""`osascript`, for JavaScript that calls system(). The command is its child, and gets no signal."""

import json
import os
import re
import sys

SCRIPT = r'ObjC\.import\("stdlib"\); \$\.exit\(\$\.system\((".*")\) === 0 \? 0 : 1\);'

found = sys.argv[1:-1] == ["-l", "JavaScript", "-e"] and re.fullmatch(SCRIPT, sys.argv[-1])
if not found:
    sys.exit("execution error: SyntaxError (-2700)")
sys.exit(os.system(json.loads(found[1])) != 0)
