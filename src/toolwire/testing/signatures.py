"""Signatures on reasoning, which must come back unchanged to the API that issued them.

A signature carries all that is needed to verify it, so it outlives the mock that issued it.
Others' signatures, such as those in a recorded conversation, cannot be verified and pass.
"""

from __future__ import annotations

from base64 import b64encode
from hashlib import blake2b

from toolwire.testing.steps import Received


def sign(received: Received, content: str = "") -> str:
    return b64encode(blake2b(content.encode()).hexdigest()[:48].encode()).decode()
