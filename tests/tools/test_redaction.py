import pytest

from agents.tools.redaction import redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("DB_PASSWORD=hunter2 user=ann", "DB_PASSWORD=# user=ann"),
        ('{"apiKey": "two words", "n": 1}', '{"apiKey": "#", "n": 1}'),
        (r'msg="{\"secret\":\"a b\"}"', r'msg="{\"secret\":\"#\"}"'),
        ("{'client_secret': 'a b'}", "{'client_secret': '#'}"),
        ("GET /cb?access_token=abc&page=2", "GET /cb?access_token=#&page=2"),
        ("postgres://ann:p@ss@db.example/shop", "postgres://ann:#@db.example/shop"),
        ("redis://:hunter2@cache.example", "redis://:#@cache.example"),
        ("Authorization: Basic YW5uOmh1bnRlcjI=", "Authorization: #"),
        ("Set-Cookie: sid=abc; theme=dark", "Set-Cookie: #"),
        ("sent Bearer abc123def456 upstream", "sent Bearer # upstream"),
        ("run --db-password hunter2 --fast", "run --db-password # --fast"),
        ("ALTER ROLE ann PASSWORD 'a b'", "ALTER ROLE ann PASSWORD '#'"),
        ("AWS_SECRET_ACCESS_KEY: abc/def+ghi", "AWS_SECRET_ACCESS_KEY: #"),
        (f"keys AKIA{'A' * 16}, sk-{'a' * 30} and qadra_{'0' * 48}.", "keys #, # and #."),
        (f"got eyJ{'a' * 12}.{'b' * 12}.{'c' * 12} back", "got # back"),
        ("a\n-----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END RSA PRIVATE KEY-----\nb", "a\n#\nb"),
    ],
)
def test_a_secret_goes_and_its_surroundings_stay(text, expected):
    assert redact(text) == expected.replace("#", "[redacted]")
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "password authentication failed for user ann",
        "the token expired; bearer authentication is required",
        "input_tokens=120 bypass=true task-scheduler-for-the-night-shift",
        "https://shop.example:8443/people/@ann",
    ],
)
def test_what_only_speaks_of_secrets_stays(text):
    assert redact(text) == text


def test_a_value_is_known_by_its_key_at_any_depth():
    given = {"items": [{"Token": {"id": 1}, "note": "pwd=x", "has_password": True}], "tokens": 3}
    assert redact(given) == {
        "items": [{"Token": "[redacted]", "note": "pwd=[redacted]", "has_password": True}],
        "tokens": 3,
    }
