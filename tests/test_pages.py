"""The pages, in real Chromium."""

import hashlib
import json
import re
import shutil
import subprocess

import pytest
from conftest import PLAYMILL, TINY_FLAGS
from playwright.sync_api import expect
from test_serve import CIRCLE

import playmill
from playmill.checks.bench.pages import browser, chromium, served
from playmill.runs.reference import networks

pytestmark = pytest.mark.skipif(not chromium(), reason="needs Chromium")
expect.set_options(timeout=240_000)
MARKUP = "<img src=x onerror=alert(1)> #1 & 100%"


@pytest.fixture(scope="module")
def opened():
    with browser() as opened:
        yield opened


@pytest.fixture
def page(opened):
    """It fails the test if a script fails, or anything is fetched from elsewhere."""
    page, faults = opened.new_context(reduced_motion="reduce").new_page(), []
    page.set_default_timeout(240_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on(
        "request", lambda sent: re.match(r"data:|http://127\.0\.0\.1:", sent.url) or faults.append(sent.url)
    )
    yield page
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 360", timeout=20_000)
    page.context.close()
    assert faults == []


def test_a_whole_round_is_played_to_the_right_score(page, tmp_path):
    game = playmill.make("lost-cities")
    state, champion, me = game.new(seed=7), playmill.load("champion"), playmill.load("planner", game)
    with served("play", "lost-cities", "--seed=7", cwd=tmp_path) as link:
        page.goto(link)
        moves = 0
        while not state.done:
            expect(page.locator(".log li")).to_have_count(moves)
            if moves == 20:
                page.reload()
                expect(page.locator(".log li")).to_have_count(moves)
            action, hand = game.action_name(me.act(state)), state.view(0)["hand"]
            assert (
                page.eval_on_selector_all(".hand .card", "all => all.map(each => each.dataset.card)") == hand
            )
            verb, what = action.split()
            if moves % 8 < 4:
                for key in ["d"] if verb == "draw" else [str(hand.index(what) + 1), verb[0]]:
                    page.keyboard.press(key)
            else:
                if verb != "draw":
                    page.locator(f".hand [data-card={what}]").first.click()
                marked = page.eval_on_selector_all("[data-move]", "all => all.map(each => each.dataset.move)")
                legal = map(game.action_name, state.legal_actions())
                assert set(marked) == {each for each in legal if verb == "draw" or each.endswith(f" {what}")}
                page.click(f"[data-move='{action}']")
            state.apply(action)
            moves += 1
            while state.player == 1:
                state.apply(champion.act(state))
                moves += 1
        own, other = state.view(0)["scores"]
        expect(page.locator(".prompt")).to_contain_text(
            f"You {'win' if own > other else 'lose'}, {own} to {other}."
        )
        points = page.locator("button.expedition .points").all_inner_texts()
        assert sum(int(each.replace("−", "-") or 0) for each in points) == own

        page.keyboard.press("u")
        expect(page.locator(".prompt")).to_contain_text("Draw from")
        page.click("text=Hint")
        expect(page.locator("text=Expected margin")).to_be_visible()
        page.click("text=New game")
        page.select_option("[name=opponent]", "greedy")
        page.select_option("[name=rounds]", "3")
        page.click("text=Deal")
        expect(page.locator("table")).to_contain_text(re.compile("greedy.*1 of 3"))


def test_another_card_game_gets_a_plain_board(page, tmp_path):
    with served("play", "kuhn", "--seed=1", cwd=tmp_path) as link:
        page.goto(link)
        page.click("[data-move=bet]")
        expect(page.locator("[role=status]")).to_contain_text(re.compile(r"You (win: \+[12]|lose: −2)\."))


def test_a_running_training_is_followed_and_compared(page, tiny_run, tmp_path):
    words = ["train", "lost-cities", "--time=10m", "--threads=1", "--out=runs/live", *TINY_FLAGS]
    with served("watch", cwd=tmp_path) as link:
        page.goto(link)
        expect(page.locator("main")).to_contain_text("no runs here yet")
        with subprocess.Popen([*PLAYMILL, *words], cwd=tmp_path, stderr=subprocess.DEVNULL) as training:
            try:
                expect(page.locator(".entry")).to_contain_text("training")
                line = page.locator(".chart:has-text('Win rate') path").first
                expect(line).not_to_have_attribute("d", line.get_attribute("d"))
            finally:
                training.terminate()
        other = shutil.copytree(tiny_run.path, tmp_path / "runs" / MARKUP)
        with (other / "metrics.jsonl").open("a") as rows:
            rows.write(json.dumps({"step": 9000, "seconds": 9, "q/alarm": 1.0}) + "\n")
        page.get_by_label(MARKUP).check()
        expect(page.locator("details:has-text('Settings that differ') td code")).to_have_text(
            ["time", "seed", "steps"]
        )
        expect(page.locator("main .notice")).to_contain_text("Alarm")
        page.click("text=By step")
        page.reload()
        expect(page.locator(".chart:has-text('Steps a second') path.series:not(.dots)")).to_have_count(2)
        expect(page.locator("rect.alarm").first).to_be_attached()
        assert page.locator("main img").count() == 0


def test_racers_are_replayed_and_dreams_shown(page, racer_run, tmp_path):
    shutil.copytree(racer_run.path, tmp_path / "racer")
    small = {
        f"dreamer.{key}": each for key, each in {"start_after": 150, "batch": 2, "own_process": False}.items()
    }
    quiet = {"evaluation.games": 0, "evaluation.quick_games": 0}
    playmill.train("racing", learner="dreamer", steps=200, out=tmp_path / "dreamer", settings=small | quiet)
    with served("watch", tmp_path) as link:
        page.goto(f"{link}#run=racer&run=dreamer")
        replay = page.locator(".replay:has-text('racer')")
        expect(replay).to_contain_text(f"{racer_run.results[0].best_lap_s:.3f} s")
        replay.get_by_role("button").click()
        expect(replay).to_contain_text(re.compile(r"\d{3} px/s"))
        replay.get_by_label("Generation").select_option("1")
        expect(replay).not_to_contain_text(f"{racer_run.results[0].best_lap_s:.3f} s")
        expect(page.get_by_alt_text("Imagined, step 8")).to_have_js_property("naturalWidth", 64)


def test_a_racer_is_uploaded_trained_downloaded_and_deleted(page, tmp_path):
    def upload(kind, name, data):
        page.select_option(f"select[name={kind}]", "Upload a file…")
        page.set_input_files(f"input[name={kind}]", {"name": name, "mimeType": "text/plain", "buffer": data})

    def download(text):
        with page.expect_download() as coming:
            page.click(f"text={text}")
        return coming.value.path().read_bytes()

    with served("serve", cwd=tmp_path) as link:
        page.goto(link)
        upload("track", f"{MARKUP}.csv", CIRCLE.encode())
        upload("network", "bad.evolution", b"[]")
        page.fill("[name=time]", "2")
        page.click("text=Start training")
        expect(page.locator("form .notice")).to_contain_text("bad.evolution: a network must be a JSON object")
        upload("network", "mine.evolution", networks.driver("formula"))
        page.click("text=Start training")
        expect(page.locator(".replay")).to_contain_text("Lap 1")
        page.reload()
        racer, receipt = download("Download the racer"), json.loads(download("Download its receipt"))
        assert receipt["candidate_sha256"] == hashlib.sha256(racer).hexdigest()
        expect(page.locator("h2", has_text=MARKUP)).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Delete").click()
        gone = json.loads(download("Download the deletion receipt"))
        assert receipt["candidate_sha256"] in [each["sha256"] for each in gone["deleted"]]
        assert [path.name for path in (tmp_path / "jobs").iterdir()] == [".lock"]
