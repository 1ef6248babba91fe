"""The ladder and the episodes, in a game of numbers."""

from contextlib import suppress

import numpy as np
import pytest
from live_tools import FORZA, STRAIGHT, FakeGame

from playmill.live.drive import Drive
from playmill.live.pads import NEUTRAL
from playmill.live.profile import load_profile
from playmill.live.recovery import Ladder
from playmill.live.referee import Referee
from playmill.live.rig import HaltedError


def back(game):
    game.screen, game.x = "driving", 0


def later(seconds, **changes):
    def start(game):
        game.screen, game.events[game.time + seconds] = "driving", changes

    return start


def nothing(game):
    game.screen = "driving"


def menus(autodrive=nothing, teleport=back, reset=nothing, reset_x=nothing):
    return {
        ("driving", "down"): "assistant",
        ("assistant", "left"): "autodrive",
        ("autodrive", "a"): autodrive,
        ("teleport", "a"): teleport,
        ("driving", "start"): "menu",
        ("menu", "l3"): "reset",
        ("menu", "x"): "reset-x",
        ("reset", "a"): reset,
        ("reset-x", "a"): reset_x,
    }


def recover(game, profile=FORZA, restart=False):
    """From beside the route. None if the game's time ran out first."""
    game.x = 25
    with suppress(HaltedError):
        return Ladder(game, Referee(STRAIGHT, profile), profile, game.showing).recover(restart)


def buttons(game):
    assert game.wrong == []
    return " ".join(button for _, button in game.presses)


def test_autodrive_is_pressed_slowly_and_cancelled_with_the_brake():
    game = FakeGame(menus(later(4, x=0)))
    assert (recover(game), buttons(game)) == ("autodrive", "down left a")
    assert np.diff([time for time, _ in game.presses]).min() >= 0.5
    assert [each.pedal for each in game.commands[-10:]] == [-1] * 10
    assert game.time >= game.presses[-1][0] + 4 + 0.7


def test_the_teleport_prompt_is_answered_only_when_still():
    game = FakeGame(menus(later(1, screen="teleport", speed=1)))
    game.events[8] = {"speed": 0}
    assert (recover(game), buttons(game)) == ("autodrive", "down left a a")
    assert game.presses[-1][0] >= 8.5


def test_the_prompt_is_answered_three_times_at_most():
    game = FakeGame(menus(later(1, screen="teleport"), teleport="teleport"), seconds=200)
    assert (recover(game), buttons(game)) == (None, "down left a a a a")


def test_it_climbs_to_the_rung_that_works():
    game = FakeGame(menus(reset_x=back))
    assert (recover(game), buttons(game)) == ("reset with X", "down left a start l3 a start x a")


def test_a_lost_press_is_repeated():
    game = FakeGame(menus(back))
    game.lost_presses = 2
    assert (recover(game), buttons(game)) == ("autodrive", "down down down left a")


def test_it_backs_off_gives_up_and_waits_for_the_person(caplog):
    game = FakeGame(menus(), seconds=1000)
    game.events[900] = {"x": 0}
    assert recover(game) == "waiting"
    assert 250 < game.presses[-1][0] < 400
    assert set(game.commands[400 * 20 :]) == {NEUTRAL}
    assert "Waiting in neutral" in caplog.text


@pytest.mark.parametrize("trouble", [{"screen": "a shop"}, {"focused": False}, {"screen": "menu"}])
def test_nothing_is_pressed_until_the_game_is_back(trouble):
    game = FakeGame(menus(back), seconds=1000)
    game.events = {0: trouble, 500: {"screen": "driving", "focused": True}}
    assert (recover(game), buttons(game)) == ("autodrive", "down left a")
    assert game.presses[0][0] >= 500


@pytest.mark.parametrize("time", np.arange(0.1, 2, 0.15).tolist())
@pytest.mark.parametrize("trouble", [{"screen": "a shop"}, {"focused": False}])
def test_trouble_at_any_moment_gets_no_press(trouble, time):
    game = FakeGame(menus(), seconds=100)
    game.events[time] = trouble
    recover(game)
    assert buttons(game) in ("", "down", "down left", "down left a")


def test_the_person_may_take_over():
    game = FakeGame(menus())
    game.events[0.6] = {"handed_over": True}
    assert (recover(game), buttons(game)) == ("the person", "down")


def test_a_finished_route_takes_only_a_rung_that_restarts():
    game = FakeGame(menus(back))
    assert (recover(game, restart=True), buttons(game)) == (None, "")


def driving(game, profile=FORZA):
    referee, events = Referee(STRAIGHT, profile), []
    return Drive(game, referee, Ladder(game, referee, profile, game.showing), profile, events.append), events


def test_the_applied_action_is_what_is_given_back_and_observed():
    game = FakeGame()
    drive = driving(game, load_profile(FORZA, {"pad.steering": 0.5}))[0]
    for given, applied, sent in ([3, 0.5], [1, 0.5], (0.5, 0.5)), ([np.nan, -0.25], [0, -0.25], (0, -0.25)):
        drive.advance(actions := np.array([given], np.float32))
        assert actions[0].tolist() == drive.observations[0, -2:].tolist() == applied
        assert game.commands[-1][:2] == game.commands[-2][:2] == sent


@pytest.mark.parametrize(
    ("trouble", "end"),
    [
        ({"screen": "menu"}, "paused"),
        ({"focused": False}, "focus_lost"),
        ({"handed_over": True}, "handed_over"),
    ],
)
def test_an_interruption_is_a_truncation_with_a_neutral_pad(trouble, end):
    game = FakeGame()
    game.events = {2: trouble, 9: {"screen": "driving", "focused": True, "handed_over": False}}
    drive = driving(game)[0]
    while not drive.truncated[0]:
        drive.advance(np.array([[0, 1.0]]))
        assert not drive.terminated[0]
        assert drive.rewards[0, 0] >= 0
    assert drive.ends == {end: 1}
    assert drive.final_observations[0, 0] > 15
    assert set(game.commands[42:]) == {NEUTRAL}
    assert game.time > 9


def test_a_crash_is_terminal_and_is_recovered_from():
    game = FakeGame(menus(back))
    game.events[2] = {"speed": 0, "x": 10}
    drive, events = driving(game)
    while not drive.terminated[0]:
        drive.advance(np.array([[0, 1.0]]))
    assert events == [
        {"event": "end", "end": "impact", "terminal": True},
        {"event": "recovered", "by": "autodrive"},
    ]
    assert (drive.final_observations[0, 6], drive.observations[0, 6]) == (10, 0)


@pytest.mark.parametrize(("steering", "warns"), [([1, 1], True), ([1, -1], False), ([0.3, 0.5], False)])
def test_steering_that_stays_on_one_lock_is_warned_of(steering, warns, caplog):
    drive = driving(FakeGame(), load_profile(FORZA, {"pad.steering": 0.01}))[0]
    for move in range(300):
        drive.advance(np.array([[steering[move % 2], 0.1]]))
    assert ("collapsed to full right lock" in caplog.text) == warns
