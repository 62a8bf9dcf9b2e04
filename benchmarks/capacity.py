"""What one `keenwatch serve` makes of real cameras over RTSP, with default settings, reviews and clips.

Each load is KIND:COUNT, or KIND:COUNT:1080p. `busy` cameras show calm scenes with motion throughout, and `quiet` ones
the same with motion a tenth of the time; one of either count is in an incident instead. `calm` cameras are busy with
no incident, `alarming` ones are all in one, and `person` ones are calm with a person rule. A load holds if no window is
dropped.

    python benchmarks/capacity.py busy:4 --against ../keenwatch-0.1.0
"""

import argparse
import itertools
import time
from functools import cache
from pathlib import Path

from films import CALM, EVENTS, film, moving
from keenwatch.core.tables import read_table
from keenwatch_client.v1 import keenwatch_pb2 as pb
from rtsp_cameras import HERE, Playlist, Site, site

WARM_UP_S = 12
_SCENES = 12
_STILL_FILMS = 6


@cache
def scenes(kind: str) -> list[Path]:
    rows = read_table(Path(__file__).with_name("rule_labels.csv"), ["clip", "true"])
    peopled = {row.text("clip") for row in rows if "person" in row.text("true").split()}
    return moving([clip for clip in CALM if kind != "person" or clip.path.stem in peopled], _SCENES)


def playlists(kind: str, count: int, size: str = "720p") -> list[Playlist]:
    alarms = {"alarming": count, "busy": 1, "quiet": 1}.get(kind, 0)
    made: list[Playlist] = [[film(video, size, start_s, 3)] for video, start_s in EVENTS[:alarms]]
    for number, scene in zip(range(count - alarms), itertools.cycle(scenes(kind))):
        if kind == "quiet":
            films = [film(scene, size, 0, 2), *[film(scene, size, 0, 3, is_still=True)] * _STILL_FILMS]
            made.append(films[number % len(films) :] + films[: number % len(films)])
        else:
            made.append([film(scene, size)])
    return made


def waits_for_descriptions(running: Site, names: list[str], cursor: int) -> list[float | None]:
    """For each incident, the seconds from its opening to its description. None if it has none yet."""
    opened_s, waits, head = {}, dict[str, float](), running.client.status().cursor
    for update in running.client.watch(cursor) if head > cursor else ():
        incident = update.incident.incident.incident
        if update.stream.name in names and update.incident.change == pb.IncidentUpdate.CHANGE_OPENED:
            opened_s[incident.id] = update.time_s
        elif incident.description and incident.id in opened_s:
            waits.setdefault(incident.id, round(update.time_s - opened_s[incident.id], 1))
        if update.cursor >= head:
            break
    return [waits.get(incident_id) for incident_id in opened_s]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("loads", nargs="+", metavar="KIND:COUNT")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--against", type=Path, help="another checkout, whose server gets the same loads")
    given = parser.parse_args()
    loads = {}
    for load in given.loads:
        kind, count, *size = load.split(":")
        loads[load] = playlists(kind, int(count), *size)
    for checkout in filter(None, (HERE, given.against)):
        print(checkout, flush=True)
        with site(checkout) as running:
            for load, cameras in loads.items():
                rules = [pb.Rule(name="person", object="person")] * load.startswith("person")
                cursor = running.client.status().cursor
                with running.watching(cameras, rules=rules) as names:
                    time.sleep(0 if load.startswith("alarming") else WARM_UP_S)
                    outcome, waits = (
                        running.measure(names, given.seconds),
                        waits_for_descriptions(running, names, cursor),
                    )
                print(f"{load}: {outcome}; incidents described after {waits} s", flush=True)


if __name__ == "__main__":
    main()
