import gzip
import hashlib
import json
import shutil
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
from conftest import cli

from playmill.checks.bench.pages import served
from playmill.runs.reference import networks
from playmill.runs.reference.build import source_digest
from playmill.service.orders import MAX_UPLOAD_BYTES

CIRCLE = "x,y\n" + "".join(f"{(z := 60 * 1j ** (step / 15)).real},{z.imag}\n" for step in range(60))
STORED = Path(__file__).parent / "stored/jobs-format-1"


@contextmanager
def service(folder, *settings):
    words = "serve", f"--jobs={folder}", *(f"--set={each}" for each in settings)
    with served(*words) as link, httpx.Client(base_url=f"{link}api/", timeout=120, trust_env=False) as client:
        yield client


def until(condition):
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def job_once(client, id, condition):
    return until(lambda: condition(job := client.get(f"jobs/{id}").json()) and job)


def workers(folder):
    own = psutil.Process().children(recursive=True)
    return [each for each in own if each.status() != "zombie" and Path(each.cwd()).parent == folder]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    with service(folder, "max_queue=2", "max_time=2m") as client:
        yield client, folder


def test_an_upload_is_trained_and_comes_back_with_receipts(shared):
    client, folder = shared
    network = json.dumps(json.loads(networks.driver("rally")) | {"Mine": 7}).encode()
    files = {"network": ("../../mine.evolution", gzip.compress(network)), "track": ("../ring.csv", CIRCLE)}
    id = client.post("jobs", files=files, data={"time": "1s", "vehicle": ""}).json()["id"]
    job = job_once(client, id, lambda job: job["ended"])
    assert (job["status"], job["error"], job["order"]["vehicle"]) == ("done", None, "rally")
    racer, receipt = client.get(f"jobs/{id}/result").content, client.get(f"jobs/{id}/receipt").json()
    assert receipt["candidate_sha256"] == hashlib.sha256(racer).hexdigest()
    assert receipt["track_sha256"] == hashlib.sha256(CIRCLE.encode()).hexdigest()
    assert receipt["build"]["source_sha256"] == source_digest()
    assert (json.loads(racer)["Mine"], receipt["lap_test"]["laps"] > 0) == (7, True)
    assert client.get(f"jobs/{id}/replay?generation=1").json()["frames"]
    stored = {path.relative_to(folder / id).as_posix() for path in (folder / id).rglob("*") if path.is_file()}
    assert {each["name"] for each in client.delete(f"jobs/{id}").json()["deleted"]} == stored
    assert [path.name for path in folder.iterdir()] == [".lock"]
    assert client.get(f"jobs/{id}").status_code == client.delete(f"jobs/{id}").status_code == 404


def test_jobs_queue_up_to_the_limit_and_can_be_cancelled(shared):
    client, folder = shared
    first, second = (client.post("jobs", data={"time": "2m"}).json() for _ in range(2))
    assert (first["ahead"], second["ahead"], client.post("jobs").status_code) == (0, 1, 429)
    (worker,) = until(lambda: workers(folder))
    assert client.post(f"jobs/{first['id']}/cancel").json()["status"] == "cancelled"
    assert not worker.is_running()
    assert client.get(f"jobs/{first['id']}/result").status_code == 409
    until(lambda: workers(folder))[0].kill()
    assert "status -9" in job_once(client, second["id"], lambda job: job["ended"])["error"]
    for job in first, second:
        assert client.delete(f"jobs/{job['id']}").status_code == 200


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ({"data": {"time": "3m"}}, "at most 120 s"),
        ({"data": {"time": "nan"}}, "time"),
        ({"data": {"track": "../job.json"}}, "unknown built-in track"),
        ({"data": {"network": __file__}}, "unknown built-in network"),
        ({"data": {"vehicle": "bicycle"}}, "vehicle"),
        ({"data": {"threads": "9"}}, "unknown option"),
        ({"json": {"time": 5}}, "multipart/form-data"),
        ({"files": {"vehicle": ("a", b"b")}}, "vehicle"),
        ({"files": {"network": ("a.evolution", b"{")}}, "a.evolution: it is not valid JSON"),
        ({"files": {"network": ("a.evolution", b"")}}, "from 1 byte"),
        ({"files": {"network": ("a.gz", gzip.compress(b" " * 2**26, 1))}}, "unpacks to more"),
        ({"files": {"track": ("b.track", networks.driver("truck"))}}, "b.track: it is a network"),
        ({"files": {"track": ("b.csv", b" " * (MAX_UPLOAD_BYTES + 1))}}, "8 MiB"),
        (
            {"files": {"network": ("a", networks.driver("truck"))}, "data": {"vehicle": "snowmobile"}},
            "handbrake",
        ),
    ],
)
def test_a_bad_order_is_refused_with_its_cause_and_leaves_nothing(shared, order, cause):
    client, folder = shared
    response = client.post("jobs", **order)
    assert (response.status_code, cause in response.json()["error"]) == (400, True), response.text
    assert [path.name for path in folder.iterdir()] == [".lock"]


def test_an_endless_upload_is_cut_off(shared):
    head = b'--b\r\nContent-Disposition: form-data; name="track"; filename="a"\r\n\r\n'
    parts = iter([head, *[b" " * 2**20] * 17])
    headers = {"content-type": "multipart/form-data; boundary=b"}
    assert shared[0].post("jobs", content=parts, headers=headers).status_code == 413


def test_a_folder_has_one_server(shared):
    done = cli("serve", f"--jobs={shared[1]}", "--no-browser")
    assert (done.returncode, "in use" in done.stderr) == (2, True)


def test_jobs_go_on_after_the_server_is_killed(tmp_path):
    with service(tmp_path) as client:
        first, second = (client.post("jobs", data={"time": each}).json()["id"] for each in ("5s", "0.2s"))
        job_once(client, first, lambda job: job["newest"].get("seconds", 0) > 2.5)
        (worker,) = workers(tmp_path)
        worker.parent().kill()
        until(lambda: not worker.is_running() or worker.status() == "zombie")
    before = (tmp_path / first / "run/metrics.jsonl").read_text().splitlines()
    with service(tmp_path) as client:
        assert [job_once(client, id, lambda job: job["ended"])["status"] for id in (first, second)] == [
            "done"
        ] * 2
    assert (tmp_path / first / "run/metrics.jsonl").read_text().splitlines()[:3] == before[:3]


def test_a_stored_job_opens_until_it_expires_and_nothing_else_is_removed(tmp_path):
    (id,) = (path.name for path in STORED.iterdir())
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "notes.unfinished").mkdir()
    with service(tmp_path, "keep=1e9") as client:
        racer, receipt = client.get(f"jobs/{id}/result").content, client.get(f"jobs/{id}/receipt").json()
        assert receipt["candidate_sha256"] == hashlib.sha256(racer).hexdigest()
    with service(tmp_path, "keep=1s") as client:
        until(lambda: client.get(f"jobs/{id}").status_code == 404)
    assert {path.name for path in tmp_path.iterdir()} - {".lock"} == {"notes.unfinished"}
