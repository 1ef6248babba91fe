"""Each command's JSON report, as text for people."""

import os
import shlex
import subprocess
from typing import Any

Report = dict[str, Any]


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


def _with_interval(result: Report, key: str, form: str) -> str:
    interval = result[f"{key}_ci"]
    return f"{result[key]:{form}}" + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")


def _result_line(result: Report) -> str:
    if "return" in result:
        return f"return {_with_interval(result, 'return', '.1f')}"
    wins, margin = _with_interval(result, "win_rate", ".1%"), _with_interval(result, "margin", "+.1f")
    return f"against {result['against']}: wins {wins}, margin {margin}, {result['capped']:.1%} capped"


def _results_text(results: list[Report]) -> str:
    first = results[0]
    title = f"{first['agent']} at {first['game']}, over {first['games']:,} games (95% intervals):"
    lines = [title, *map(_result_line, results)]
    if "exploitability" in first:
        lines.append(
            f"exact exploitability {first['exploitability']:.4g} (NashConv {first['nash_conv']:.4g})"
        )
    return "\n  ".join(lines)


def result_text(result: Report) -> str:
    return _results_text([result])


def run_text(report: Report) -> str:
    run, results = report["run"], report["results"]
    lines = [
        f"Trained for {report['steps']:,} steps in {clock(report['seconds'])}, with seed {report['seed']}."
    ]
    if results:
        lines.append(_results_text(results))
    opponent = ("--against", run) if results and "against" in results[0] else ()
    longer = max(2 * report["seconds"], 5)
    return "\n".join(
        [
            *lines,
            "Next:",
            "  " + command("eval", run, *opponent, "--sample"),
            "  "
            + command("resume", run, "--time", f"{longer / 60:.0f}m" if longer >= 120 else f"{longer:.0f}s"),
        ]
    )


def games_report() -> Report:
    from playmill import games
    from playmill.agents.agent import bot_names

    listed = []
    for name in games.names():
        game = games.make(name)
        options = type(game.options).model_fields
        listed.append(
            {
                "name": name,
                "about": games.package(name).__doc__,
                "players": game.players,
                "actions": len(game.action_names),
                "bots": bot_names(game),
                "presets": list(games.tuned_settings(name).get("presets", {})),
                "options": {
                    key: {"default": each.default, "about": each.description} for key, each in options.items()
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
            lines.append(f"game.{key}={option['default']}".ljust(22) + option["about"])
        blocks.append("\n  ".join(lines))
    return "\n\n".join(blocks)


def bench_text(report: Report) -> str:
    width = max(len(row["name"]) for row in report["results"])
    lines = [", ".join(f"{key}: {value}" for key, value in report["hardware"].items())]
    for row in report["results"]:
        line = f"{row['name']:{width}}  {short(row['playmill']):>7} {row['unit']:12}"
        if row["peer"] is not None:
            line += f"{row['peer_name']}: {short(row['peer'])} (Playmill is {row['ratio']:.1f}x as fast)"
        lines.append(line.rstrip())
    return "\n".join(lines + report["notes"])
