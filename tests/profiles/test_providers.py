import pytest

from tests.support import ROOT
from toolwire.core.errors import InputError
from toolwire.profiles.models import profile_for
from toolwire.profiles.providers import provider_for, providers


@pytest.mark.parametrize(
    ("spec", "provider", "name"),
    [
        ("local", "local", ""),
        ("local:C:\\models\\a.gguf", "local", "C:\\models\\a.gguf"),
        ("OpenRouter: meta/llama:free", "openrouter", "meta/llama:free"),
    ],
)
def test_a_spec_splits_at_its_first_colon(spec, provider, name):
    assert provider_for(spec) == (providers()[provider], name)


@pytest.mark.parametrize("spec", ["gpt-6-sol", "openai/gpt-6-sol", "openai", "openai:", "", None])
def test_a_bad_spec_shows_the_form(spec):
    with pytest.raises(InputError, match=r"(?i):name"):
        provider_for(spec)


@pytest.mark.parametrize("provider", providers().values(), ids=providers())
def test_a_row_agrees_with_its_profile_and_the_docs(provider):
    assert profile_for(provider.profile, "m").dialect == provider.dialect
    docs = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("models.md", "clouds.md"))
    variables = [name for names in provider.places.values() for name in names]
    for word in filter(None, [provider.name, provider.url_variable, *provider.keys, *variables]):
        assert f"`{word}" in docs
