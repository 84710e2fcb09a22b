import json
import re
import socket

import httpx
import pytest

from emigauge import ApiError, Client
from tests.support.link import RAW, jammed
from tests.support.processes import KEY, eventually
from tests.support.servers import PASSWORD

OPEN = {("get", "/healthz"), ("get", "/readyz")}


def operations(service):
    for route, methods in service.http.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield method, re.sub(r"\{\w+\}", "x", route), operation


def test_no_route_is_open_by_accident(service):
    with httpx.Client(base_url=service.url) as stranger:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
            answered = {
                (method, route)
                for method, route, _ in operations(service)
                if stranger.request(method, route, headers=headers).status_code != 401
            }
            assert answered == OPEN


@pytest.mark.parametrize("scope", ["read", "predict", "train"])
def test_a_key_reaches_only_the_routes_of_its_scope(service, scope):
    headers = {"Authorization": f"Bearer {service.client.keys.create(scope, [scope]).key}"}
    for method, route, operation in operations(service):
        if operation["security"]:
            needed = operation["security"][0]["key"]
            assert method == "get" or needed != ["read"] or "lidar" in route, route
            if needed != [scope]:
                assert service.http.request(method, route, headers=headers).status_code == 403


def test_a_revoked_key_is_refused_at_once_by_every_process(any_service):
    made = any_service.client.keys.create("short-lived", ["read"])
    holders = [Client(any_service.url, made.key) for _ in range(8)]
    assert all(holder.models.get("starter") for holder in holders)
    any_service.client.keys.revoke(made.id)
    for holder in holders:
        with pytest.raises(ApiError, match="revoked"):
            holder.models.get("starter")


def test_a_stranger_is_refused_before_the_body_is_read(service):
    for route in ("/v1/datasets?kind=link", "/v1/models/x/versions"):
        with socket.create_connection(("127.0.0.1", service.port), timeout=30) as connection:
            head = f"POST {route} HTTP/1.1\r\nHost: x\r\nContent-Length: 1000000\r\n\r\n"
            connection.sendall(head.encode())
            assert connection.recv(12) == b"HTTP/1.1 401"


def test_logs_are_json_with_a_request_id_and_hold_no_secret(any_service):
    key = any_service.client.keys.create("logged", ["predict"]).key
    headers = {"Authorization": f"Bearer {key}", "X-Request-Id": "find-me"}
    response = any_service.http.post(
        "/v1/link/assessments", params=RAW, content=jammed().tobytes(), headers=headers
    )
    assert response.headers["x-request-id"] == "find-me"
    lines = any_service.log.read_text
    line = eventually(lambda: next((x for x in lines().splitlines() if "find-me" in x), None))
    assert json.loads(line).items() >= {"caller": "logged", "status": 200}.items()
    stored = [*any_service.log.parent.glob("*.log"), *any_service.data_dir.glob("emigauge.db*")]
    for secret in (key, KEY, PASSWORD):
        assert not [path for path in stored if secret.encode() in path.read_bytes()]
