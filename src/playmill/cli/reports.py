"""Each command's JSON report, as text for people."""

import os
import shlex
import subprocess
from typing import Any

Report = dict[str, Any]
_TRACKS_SHOWN = 20


def command(*words: object) -> str:
    """A Playmill command that can be pasted into this system's shell."""
    parts = ["playmill", *map(str, words)]
    return subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def short(number: float) -> str:
    """Three significant digits, with k or M."""
    number = float(f"{number:.3g}")
    scale, suffix = (1e6, "M") if number >= 1e6 else (1e3, "k") if number >= 1e3 else (1, "")
    return f"{number / scale:g}{suffix}"


def heartbeat_text(row: Report) -> str:
    ends = ", ".join(f"{key[5:]} {each}" for key, each in row.items() if key.startswith("ends/"))
    lap = f" (last {row['live/lap_s']:.1f} s)" if "live/lap_s" in row else ""
    ticks = f"{row['live/overruns']:,} of {row['live/ticks']:,} ticks overran"
    facts = f"{ticks}; {row['live/dropped']:,} bad packets"
    return f"laps {row['live/laps']}{lap}; {facts}; ends: {ends or 'none'}" if "live/laps" in row else facts


def _with_interval(result: Report, key: str, form: str) -> str:
    interval = result[f"{key}_ci"]
    return f"{result[key]:{form}}" + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")


def _result_line(result: Report) -> str:
    if "return" in result:
        return f"return {_with_interval(result, 'return', '.1f')}"
    wins, margin = _with_interval(result, "win_rate", ".1%"), _with_interval(result, "margin", "+.1f")
    return f"against {result['against']}: wins {wins}, margin {margin}, {result['capped']:.1%} capped"


def _laps_line(result: Report) -> str:
    best = f", best {result['best_lap_s']:.3f} s" if result["laps"] else ""
    own = f"laps {result['laps']}{best}, wall hits {result['wall_hits']}, score {result['score']:.1f}"
    return f"{result['track']}: {own}; {_lap_rates(result)}"


def _lap_rates(result: Report) -> str:
    return f"{result['lap_rate']:.0%} of tries lap, {result['clean_lap_rate']:.0%} cleanly"


def _laps_text(results: list[Report]) -> str:
    agent, vehicle, tries = results[0]["agent"], results[0]["options"]["vehicle"], results[0]["games"]
    lines = [f"{agent} in the {vehicle}, with {tries:,} tries on each track:"]
    for result in results:
        tracks = result["tracks"]
        lines += map(_laps_line, tracks if len(tracks) <= _TRACKS_SHOWN else [])
        if len(tracks) > 1:
            lapped, names = sum(each["laps"] > 0 for each in tracks), ", ".join(result["options"]["track"])
            lines.append(f"laps {lapped} of the {len(tracks)} tracks of {names}; {_lap_rates(result)}")
    return "\n  ".join(lines)


def track_text(report: Report) -> str:
    kind = "a loop" if report["closed"] else "an open track"
    made = f"{report['tiles']} tiles" if report["tiles"] else f"{report['scale']:.4g} px for each unit"
    size = f"{report['length_px']:,.0f} px, {report['width_px']:.0f} px wide"
    return f"{report['track']}: {kind} of {size}; {made}, {report['walls']:,} walls"


def _results_text(results: list[Report]) -> str:
    first = results[0]
    if "laps" in first:
        return _laps_text(results)
    title = f"{first['agent']} at {first['game']}, over {first['games']:,} games (95% intervals):"
    lines = [title, *map(_result_line, results)]
    if "exploitability" in first:
        lines.append(
            f"exact exploitability {first['exploitability']:.4g} (NashConv {first['nash_conv']:.4g})"
        )
    return "\n  ".join(lines)


def result_text(result: Report) -> str:
    return _results_text([result])


def naming(game: str | None, settings: Report) -> tuple[str, ...]:
    """The words with which later commands must name this game again, since opening it runs code."""
    own = game and (game.lower().endswith(".py") or game.count(":") > 1)
    given = any(key.lower().startswith("game.arguments") for key in settings)
    return ("--game", game) if game and (own or given) else ()


def run_text(report: Report, naming: tuple[str, ...] = ()) -> str:
    run, results = report["run"], report["results"]
    lines = [
        f"Trained for {report['steps']:,} steps in {clock(report['seconds'])}, with seed {report['seed']}."
    ]
    if results:
        lines.append(_results_text(results))
    opponent = ("--against", run) if results and "against" in results[0] else ()
    suggested: list[tuple[str, ...]] = [("eval", run, *naming, *opponent, "--sample")]
    if opponent:
        suggested.insert(0, ("play", naming[-1] if naming else report["game"], *opponent))
    if report["game"] == "racing":
        several = (
            ("--track", results[0]["tracks"][0]["track"]) if results and results[0]["tracks"][1:] else ()
        )
        suggested = [("eval", run, *several, "--plot", "line.png")]
        suggested += [("export", run, "racer.evolution")] * (report["learner"] == "evolve")
    suggested.append(("watch", run))
    longer = max(2 * report["seconds"], 5)
    return "\n".join(
        [
            *lines,
            "Next:",
            *("  " + command(*words) for words in suggested),
            "  "
            + command(
                "resume", run, *naming, "--time", f"{longer / 60:.0f}m" if longer >= 120 else f"{longer:.0f}s"
            ),
        ]
    )


def trial_text(row: Report) -> str:
    tried = " ".join(
        f"{key}={each:.3g}" if isinstance(each, float) else f"{key}={each}"
        for key, each in row["settings"].items()
    )
    key = next(key for key in row if key not in ("trial", "settings", "out", "trials", "config"))
    return (
        f"trial {row['trial']}: "
        + (row[key] if key == "error" else f"{key} {row[key]:.4g}")
        + f", with {tried}"
    )


def sweep_text(report: Report) -> str:
    """Valid TOML."""
    return f"# The best of {report['trials']} is {trial_text(report)}\n{report['config']}"


def check_text(report: Report) -> str:
    verdict = {
        True: "They match, bit for bit.",
        False: f"They DIFFER: {report.get('difference')}.",
        None: "With only one device, nothing was compared. To compare machines, use --receipt and --compare.",
    }
    lines = [f"{each['name']}: trajectories {each['sha256'][:16]}" for each in report["devices"]]
    lines += [f"Note: {note}" for note in report.get("notes", ())]
    return "\n".join([*lines, verdict[report["match"]]])


def games_report() -> Report:
    from playmill import games
    from playmill.agents.agent import bot_names
    from playmill.learners.dreamer.settings import presets_for

    listed = []
    for name in games.names():
        game = games.make(name)
        options, defaults = type(game.options).model_fields, game.options.plain()
        listed.append(
            {
                "name": name,
                "about": games.family_of(game).about,
                "players": game.players,
                "actions": len(game.action_names),
                "bots": bot_names(game),
                "presets": list(
                    games.family_of(game).settings.get("presets", {}) | presets_for(game.players)
                ),
                "options": {
                    key: {"default": defaults.get(key), "about": each.description}
                    for key, each in options.items()
                },
            }
        )
    return {"games": listed}


def games_text(report: Report) -> str:
    blocks = []
    for game in report["games"]:
        lines = [f"{game['name']}: {game['about']}"]
        lines += [f"{key}: {', '.join(game[key])}" for key in ("bots", "presets") if game[key]]
        for key, option in game["options"].items():
            setting = f"game.{key}={option['default']}"
            shown = setting if len(setting) < 26 and option["default"] is not None else f"game.{key}"
            lines.append(shown.ljust(26) + option["about"])
        blocks.append("\n  ".join(lines))
    return "\n\n".join(blocks)


def bench_text(report: Report) -> str:
    width = max(len(row["name"]) for row in report["results"] or [{"name": ""}])
    lines = [", ".join(f"{key}: {value}" for key, value in report["hardware"].items())]
    for row in report["results"]:
        line = f"{row['name']:{width}}  {short(row['playmill']):>7} {row['unit']:12}"
        if row["peer"] is not None:
            line += f"{row['peer_name']}: {short(row['peer'])} (Playmill is {row['ratio']:.1f}x as fast)"
        lines.append(line.rstrip())
    return "\n".join(lines + report["notes"])
