"""How many random cases a test takes, and which."""

import os

SCALE = int(os.environ.get("HUTCH_ORACLE_SCALE", "1"))
SEED = int(os.environ.get("HUTCH_ORACLE_SEED", "1"))
