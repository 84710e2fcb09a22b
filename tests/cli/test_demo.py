from tests.support.processes import Service, eventually


def test_the_demo_shows_every_family_and_keeps_serving(tmp_path):
    demo = Service(tmp_path, database_url="postgresql://127.0.0.1:1/a-real-service")
    demo.command[1] = "demo"
    with demo:
        eventually(lambda: demo.process.poll() is not None or "Ctrl+C" in demo.log.read_text(), 180)
        printed = demo.log.read_text()
        for shown in ("interference cw", "sweep from 20", "cause interference", "GHz -> severe"):
            assert shown in printed, printed
        assert "interference sweep" in printed.partition("Hopping radio")[2]
        assert f"{demo.url}/sign-in#" in printed
        eventually(lambda: demo.http.get("/v1/links/simulated-flight/state").is_success)
