import re
from urllib.parse import urlsplit

import cv2
import httpx
import numpy as np
import pytest

import mastiframe
from mastiframe import UsageError, limits
from mastiframe.web import server
from mastiframe.web.routes import cows, imports, review, teach, today

TICK = {"cow": "7", "day": "2025-03-01", "is_ticked": "true"}


def test_forged_host_is_refused(client):
    port = client.base_url.port
    for host in (
        "farm.example",
        f"farm.example:{port}",
        "127.0.0.1.example",
        "a@localhost",
        "localhost/a",
        "[::",
    ):
        assert client.get("/", headers={"Host": host}).status_code == 400
    del client.headers["Origin"]
    assert client.get("/", headers={"Host": f"localhost:{port}"}).status_code == 200


@pytest.mark.slow
def test_forged_or_missing_origin_is_refused_on_every_post_route(client, tmp_path):
    own_origin, before = client.headers.pop("Origin"), (tmp_path / "farm.herd").read_bytes()
    routes = [route for module in (cows, imports, review, teach, today) for route in module.routes]
    for path in (re.sub("{.*?}", "1", route.path) for route in routes if "POST" in route.methods):
        assert client.post(path, data=TICK).status_code == 403
        for origin in ("http://farm.example", "null", "http://127.0.0.1", f"{own_origin}.example"):
            assert client.post(path, data=TICK, headers={"Origin": origin}).status_code == 403
    assert (tmp_path / "farm.herd").read_bytes() == before
    assert client.post("/today/tick", data=TICK, headers={"Origin": own_origin}).status_code == 204


@pytest.mark.slow
def test_get_changes_nothing_and_sets_security_headers(write_misplaced_outline, client, tmp_path):
    herd = tmp_path / "farm.herd"
    mastiframe.screen(
        write_misplaced_outline("7_left.seq"), herd=herd, overrides=["segmenter=labels"]
    )
    before = herd.read_bytes(), sorted(tmp_path.rglob("*"))
    for route in (
        route for module in (cows, imports, review, teach, today) for route in module.routes
    ):
        response = client.get(re.sub("{.*?}", "1", route.path), params=TICK)
        assert response.status_code < 500
        assert (
            "default-src 'none'; script-src 'self'" in response.headers["Content-Security-Policy"]
        )
    assert (herd.read_bytes(), sorted(tmp_path.rglob("*"))) == before


@pytest.mark.slow
def test_token_is_required_then_kept_in_cookie(start_server):
    link = start_server("serve.require_token=true")
    origin = link.split("/?")[0]
    with httpx.Client(base_url=origin, headers={"Origin": origin}, trust_env=False) as client:
        for path in ("/", "/?token=wrong", "/?token=é", "/phone", "/static/app.js", "/missing"):
            assert client.get(path).status_code == 401
        assert client.post("/today/tick", data=TICK).status_code == 401
        response = client.get(link)
        assert (response.status_code, response.headers["Location"]) == (303, "/")
        assert "httponly" in response.headers["Set-Cookie"].lower()
        assert link in client.get("/phone").text
        code = cv2.imdecode(np.frombuffer(client.get("/phone/code.png").content, np.uint8), 0)
        assert cv2.QRCodeDetector().detectAndDecode(code)[0] == link
    assert urlsplit(start_server("serve.require_token=true")).query != urlsplit(link).query


def test_serve_on_address_that_is_not_loopback_requires_token(start_server, monkeypatch):
    monkeypatch.setattr(server, "is_loopback", lambda host: False)
    link = start_server()
    assert "?token=" in link
    assert httpx.get(link.split("?")[0], trust_env=False).status_code == 401


def test_serve_on_port_in_use_raises(client, tmp_path):
    with pytest.raises(UsageError, match="choose another --host or --port"):
        mastiframe.serve(tmp_path / "other.herd", port=client.base_url.port)
    assert not (tmp_path / "other.herd").exists()


def test_upload_with_path_in_name_is_refused(client, tmp_path):
    url = client.post("/imports").json()["url"]
    before = sorted(tmp_path.rglob("*"))
    for name in (
        "../a.seq",
        str(tmp_path / "a.seq"),
        "..\\a.seq",
        "C:a.seq",
        "..",
        "a\0.seq",
        "NUL.seq",
        "a" * 300,
        "",
    ):
        assert client.post(f"{url}/files", params={"name": name}, content=b"x").status_code == 400
    assert (
        client.post("/imports/%2e%2e/files", params={"name": "a"}, content=b"x").status_code == 404
    )
    assert client.get("/static/%2e%2e/app.py").status_code == 404
    assert sorted(tmp_path.rglob("*")) == before


def test_upload_past_limit_is_refused_and_same_name_is_kept(client, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 10)
    monkeypatch.setattr(limits, "MAX_UPLOAD_FILES", 2)
    url = client.post("/imports").json()["url"] + "/files?name=a.seq"
    contents = (b"x" * 11, iter([b"x" * 6] * 2), b"first", b"second", b"third")
    assert [client.post(url, content=c).status_code for c in contents] == [413, 413, 201, 201, 400]
    stored = [path for path in tmp_path.glob("*-files/imports/*/files/**/*") if path.is_file()]
    assert sorted(path.read_bytes() for path in stored) == [b"first", b"second"]
    assert client.post("/today/tick", content=b"x" * (limits.MAX_FORM_BYTES + 1)).status_code == 413


@pytest.mark.parametrize(
    ("path", "status"),
    [("/?day=x", 400), ("/?offset=-1", 400), ("/cow?cow=nobody", 404), (f"/review/{10**30}", 404)],
)
def test_bad_request_gets_page_with_cause(client, path, status):
    response = client.get(path, headers={"Accept": "text/html"})
    assert response.status_code == status
    assert "That did not work" in response.text
