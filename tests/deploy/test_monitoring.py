"""The metrics, the alerts and the dashboard, before a real Prometheus."""

import contextlib
import json
import math
import re
import subprocess
import urllib.parse

import yaml
from harness import EXAMPLES, ROOT, wait_for
from harness.load import Load
from harness.server import HTTP
from programs import free_port, running

MONITORING = ROOT / "deploy/monitoring"


def test_promtool_has_no_complaint_about_the_metrics(start_server):
    server = start_server(f"--model-repository={EXAMPLES}")
    Load(server.address, "--model=letterbox", "uint8[90,120,3]").level()
    text = server.get("/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_the_alerts_fire_when_they_should():
    command = ["promtool", "test", "rules", MONITORING / "alerts_test.yml"]
    subprocess.run(command, check=True)


def test_the_alerts_use_only_metrics_that_exist(start_server):
    server = start_server()
    server.stub.check()
    used = set(re.findall(r"tensord_\w+", (MONITORING / "alerts.yml").read_text()))
    assert used <= {series.partition("{")[0] for series in server.metrics()}


def test_every_query_of_the_dashboard_returns_data(start_server, tmp_path):
    server = start_server()
    config = yaml.safe_load((ROOT / "deploy/compose/prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["rule_files"] = [str(MONITORING / "alerts.yml")]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [server.http_address]}]
    (tmp_path / "config.yml").write_text(yaml.dump(config))
    address = f"127.0.0.1:{free_port()}"

    def has_data(query):
        query = query.replace("$__rate_interval", "1m").replace("$instance", ".*")
        url = f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}"
        with contextlib.suppress(OSError), HTTP.open(url, timeout=10) as response:
            series = json.load(response)["data"]["result"]
            return series and all(math.isfinite(float(s["value"][1])) for s in series)

    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(queries) >= 6
    with running(
        tmp_path / "log",
        "prometheus",
        f"--config.file={tmp_path}/config.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address={address}",
    ):
        wait_for(lambda: has_data("up == 1"), "the first scrape")
        Load(server.address, "float32[256,256]", "transpose", seconds=3).level()
        for query in queries:
            wait_for(lambda query=query: has_data(query), query, timeout=10)


def test_a_real_collector_takes_our_traces(start_server, tmp_path):
    port, screen = free_port(), tmp_path / "screen"
    ports = ["--host=127.0.0.1", f"--grpc={port}", f"--http={free_port()}"]
    viewer = " ".join(["exec otel-tui --disable-internal-metrics", *ports])
    # It draws on a terminal, which `script` gives it and records.
    terminal = [
        "env",
        "TERM=xterm",
        "script",
        "-qfc",
        f"stty cols 300 rows 50; {viewer}",
        screen,
    ]
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
        "OTEL_BSP_SCHEDULE_DELAY": "50ms",
        "no_proxy": "127.0.0.1",
    }
    with running(tmp_path / "log", *terminal):
        wait_for(
            lambda: screen.exists() and b"Traces" in screen.read_bytes(), "the viewer"
        )
        server = start_server(env=env)

        def is_shown():
            server.stub.check()
            return b"TensorService/Run" in screen.read_bytes()

        wait_for(is_shown, "the span")
        server.finish()
