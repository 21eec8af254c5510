import pytest
from endpoints import KEY

import engine_plugin as ep

URL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ep.Endpoint(KEY, "big"), "must be a web address"),
        (lambda: ep.Endpoint(URL.replace("//", f"//me:{KEY}@"), "big"), "Pass api_key"),
        (lambda: ep.Endpoint("http://example.invalid/v1", "big", KEY), "not encrypted"),
        (lambda: ep.Endpoint(URL, "big", f"{KEY}\nX: y"), "Copy it again"),
        (lambda: ep.Endpoint(URL, "big", accepts=["gramar"]), "Did you mean 'grammar'"),
        (lambda: ep.Hybrid([]), "must be a list"),
        (lambda: ep.Hybrid([ep.Endpoint(f"{URL}?key={KEY}", "big", KEY)] * 2), "twice"),
    ],
)
def test_a_bad_endpoint_or_hybrid_names_the_cause_and_never_the_key(make, cause):
    with pytest.raises(ep.InputError, match=cause) as caught:
        make()
    assert KEY not in str(caught.value)
