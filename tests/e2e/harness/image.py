"""What the Dockerfile says of the image, for tests that have no engine to ask."""

import json
import re

from harness import ROOT


def instruction(name):
    """The argument of the last instruction of that name."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    return re.findall(rf"^{name} (.*)", text, re.M)[-1]


def configuration():
    """How a container starts, in the fields of an OCI image."""
    return {
        "Env": instruction("ENV").split(),
        "User": instruction("USER"),
        "Entrypoint": json.loads(instruction("ENTRYPOINT")),
    }
