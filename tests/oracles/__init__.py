"""Simulated series and other programs' answers for them. README.md says where each is from."""

import json
from pathlib import Path

ORACLES = Path(__file__).parent


def oracle(name):
    return json.loads((ORACLES / f"{name}.json").read_text())
