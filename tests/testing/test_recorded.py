"""The checks agree with what the vendors really answered."""

import re

import pytest

from tests.support import traffic
from toolwire.testing.checks import Refused, check, refusal

VENDORS = {
    "openai-chat": ("openai", "azure"),
    "openai-responses": ("openai", "azure"),
    "anthropic": ("anthropic", "vertex", "bedrock"),
    "gemini": ("google", "vertex"),
}
# These depend on a fetched file, on the list of models, or on what the model went on to write.
NOT_IN_THE_REQUEST = re.compile(
    "Cannot fetch|file type you uploaded|Cloud Storage|does not exist|Could not finish"
)


def recorded(dialect, status):
    ours = [r for r in traffic(dialect) if r["vendor"] in VENDORS[dialect] and r["request"]]
    found = [record for record in ours if record["status"] == status]
    assert found
    return found


@pytest.mark.parametrize("dialect", VENDORS)
def test_what_any_vendor_accepted_passes(dialect):
    refused = {}
    for record in traffic(dialect):
        if record["status"] != 200 or not record["request"]:
            continue
        try:
            check(dialect, record["request"], record["model"], path=record["url_path"] or "")
        except Refused as error:
            refused[record["id"]] = str(error)
    assert refused == {}


@pytest.mark.parametrize("dialect", VENDORS)
def test_what_was_refused_is_refused_in_the_same_words(dialect):
    for record in recorded(dialect, 400):
        said = record["response"]["error"]["message"]
        # The same model later accepted system messages in the same place.
        outdated = "role 'system'" in said and record["model"] == "claude-opus-4-8"
        if not NOT_IN_THE_REQUEST.search(said) and not outdated:
            found = refusal(dialect, record["request"], record["model"])
            assert (found or "").split()[:2] == said.split()[:2], record["id"]
