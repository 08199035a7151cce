import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwire.state.redaction import MARK, MAX_DEPTH, Redactor, Rules

# In pieces, so that no scanner takes this file for a leak.
KEYS = [
    "sk-" + "proj-Ab3dEf6hIj9kLm2n",
    "sk-" + "ant-api03-Ab3d_Ef6h-Ij9kLm2n",
    "sk_" + "live_Ab3dEf6hIj9k",
    "ghp_" + "Ab3d" * 9,
    "github_" + "pat_" + "Ab3d_" * 6,
    "xoxb-" + "1234-5678-Ab3dEf6h",
    "AKIA" + "ABCDEFGH23456789",
    "AIza" + "Sy" + "Ab3d-" * 6 + "x",
    "hf_" + "Ab3d" * 8,
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow\nAb3d\n-----END RSA PRIVATE KEY-----",
]


def redactor(fields=(), patterns=(), function=None, secrets=True):
    return Redactor(Rules(secrets, fields, patterns, function))


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
@pytest.mark.parametrize("around", ["{}", "Use {} now.", "键是{}。", '{{"cut": "a\\n{}'])
def test_a_key_is_known_by_its_shape(key, around):
    assert redactor().text(around.format(key)) == around.format(MARK)


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("My password is swordfish.", "swordfish"),
        ("log in with password hunter22, please", "hunter22"),
        ("DB_PASSWORD=p@ss/w0rd", "p@ss/w0rd"),
        ("password: 'two words' and more", "two words"),
        ('{"a": 1, "client_secret": "x\\"y", "cut', 'x\\"y'),
        ('cut: {\\"apiKey\\":\\"abc\\",', "abc"),
        ("Authorization: Basic dXNlcjpwYXNz", "dXNlcjpwYXNz"),
        ("curl -H 'X: Bearer abc123.def456'", "abc123.def456"),
        ("postgres://app:s3cr@t@db.example.com/main", "s3cr@t"),
        ("redis://:s3cret@cache", "s3cret"),
        ("https://example.com/?access_token=abc123", "abc123"),
        ("我的密码是abc123。", "abc123"),
        ("password: contraseña9", "contraseña9"),
    ],
)
def test_a_secret_is_known_by_its_label(text, secret):
    assert redactor().text(text) == text.replace(secret, MARK)


@pytest.mark.parametrize(
    "text",
    [
        "The password is incorrect, and the token is expired.",
        "How do I reset my password? Keep it a secret.",
        "password: the user's password",
        "A risk-assessment-framework for task-management-systems",
        "The bearer of bad news. Bearer authentication.",
        "https://example.com:8080/a?b=c@d",
        '{"max_tokens": 5, "next_page_token": "CiAK", "key": "a/b.txt", "has_password": true}',
        "550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redactor().text(text) == text


@pytest.mark.parametrize(
    ("options", "value", "expected"),
    [
        ({}, [{"X-Api-Key": 7, "n": 7}], [{"X-Api-Key": MARK, "n": 7}]),
        ({}, {"credentials": {"a": "b"}}, {"credentials": MARK}),
        ({}, {"body": '{"token": "t"}'}, {"body": f'{{"token":"{MARK}"}}'}),
        ({}, {"name": "Cookie", "value": "a=b"}, {"name": "Cookie", "value": MARK}),
        ({}, {KEYS[0]: 1}, {MARK: 1}),
        ({}, f'{{"a": "{KEYS[0]}", "a": 1}}', f'{{"a": "{MARK}", "a": 1}}'),
        ({"secrets": False}, {"password": KEYS[0]}, {"password": KEYS[0]}),
        ({"fields": ["card_number"]}, {"cardNumber": 4, "n": 4}, {"cardNumber": MARK, "n": 4}),
        ({"fields": ["ssn"]}, "SSN: 078-05-1120.", f"SSN: {MARK}."),
        ({"patterns": [r"\d{16}"]}, [4242424242424242, 42], [MARK, 42]),
        ({"function": lambda text: text.replace("Ann", "P1")}, {"to": ["Ann"]}, {"to": ["P1"]}),
    ],
)
def test_values(options, value, expected):
    assert redactor(**options).value(value) == expected


@pytest.mark.parametrize("key", ["a", "password"])
def test_json_too_deep_to_walk_is_cut_and_keeps_no_secret(key):
    inner = '{"name": "token", "value": "hunter22"}'
    clean = redactor().text(f'{{"{key}":' * 5000 + inner + "}" * 5000)
    assert MARK in clean
    assert "hunter22" not in clean
    assert clean.count("{") == (MAX_DEPTH + 1 if key == "a" else 1)


def test_a_schema_keeps_its_shape_and_loses_its_secrets():
    def schema(key, **default):
        password = {"type": "string", "description": f"Like {key}", **default}
        return {"properties": {"password": password, "default": {}}, "required": ["password"]}

    assert redactor().schema(schema(KEYS[0], default="swordfish")) == schema(MARK)


@given(st.lists(st.text("abE", min_size=4, max_size=6), min_size=1, max_size=99), st.text("abE "))
def test_no_echo_is_left(echoes, text):
    rules, text = Rules(False, (), (), None), f"{text}{echoes[0]}{text} {MARK}!"
    clean = Redactor(rules, [*echoes, "DACT"]).text(text)
    assert clean.endswith(f" {MARK}!")
    assert not any(echo in clean for echo in echoes)


JSON = st.recursive(
    st.none() | st.integers() | st.text() | st.sampled_from(KEYS),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.text() | st.just("token"), inner)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@given(JSON)
def test_json_stays_json_and_keeps_no_key(value):
    clean = redactor().text(json.dumps([value]))
    assert len(json.loads(clean)) == 1
    assert not any(key[-12:] in clean for key in KEYS)
