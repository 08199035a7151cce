"""Mistral takes a document as `document_url`, whether by address or as bytes."""

import pytest

import toolwire as tw

MISTRAL = "mistral:mistral-medium-latest"
URL, DATA = "https://example.com/a.pdf", "JVBERi0xLjQK"


@pytest.mark.parametrize(("source", "part", "sent"), [
    ("openai-chat", {"type": "document_url", "document_url": URL}, URL),
    ("anthropic", {"type": "document", "source": {"type": "url", "url": URL}}, URL),
    ("anthropic",
     {"type": "document",
      "source": {"type": "base64", "media_type": "application/pdf", "data": DATA}},
     f"data:application/pdf;base64,{DATA}"),
])  # fmt: skip
def test_a_document_reaches_mistral(source, part, sent):
    request = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": [part]}]}
    [message] = tw.convert(request, to=MISTRAL, source=source).payload["messages"]
    assert message["content"] == [{"type": "document_url", "document_url": sent}]
