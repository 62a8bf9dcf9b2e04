"""A data folder that release 0.1 wrote, with scripted models, opens whole.

It has a camera with a login, a rule and baselines; five closed incidents, one of them marked and one from an upload;
two open ones; and 25 updates that its webhook never took. Never write it again with a later release.
"""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, select, update

from cameras import HttpCamera
from hosted import eventually, frames_of, hosted
from keenwatch.store import cameras, database
from keenwatch_client.v1 import keenwatch_pb2 as pb


@pytest.fixture
def data(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released") / "revision-0001.tar.xz", tmp_path, filter="data")
    return tmp_path / "data"


def rows_of(url, camera):
    """Every table's rows, once the camera's address is that of this test's."""
    engine, tables = create_engine(url), MetaData()
    tables.reflect(engine)
    with engine.begin() as connection:
        address = f"http://guard:p%40ss@{urlsplit(camera.url).netloc}/"
        connection.execute(update(tables.tables["cameras"]).values(url=address))
        rows = {name: [row._asdict() for row in connection.execute(select(t))] for name, t in tables.tables.items()}
    engine.dispose()
    return rows


def copy_to(url, rows):
    engine, config, tables = create_engine(url), Config(), MetaData()
    config.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        tables.reflect(connection)
        for name, table in tables.tables.items():
            connection.execute(table.delete())
            if rows[name]:
                connection.execute(table.insert(), rows[name])
    engine.dispose()


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
async def test_it_opens_with_all_that_it_held(data, kind, request, receiver, monkeypatch):
    monkeypatch.setattr("keenwatch.coordinator.camera_supervisor._SAVE_EVERY_S", float("inf"))
    forever = {"decision_days": 1e5, "incident_days": 1e5}
    options = {"model": "scripted", "webhooks": receiver.settings, "retention": forever}
    with HttpCamera(level=-1) as camera:
        rows = rows_of(f"sqlite:///{data}/keenwatch.db", camera)
        assert rows["alembic_version"] == [{"version_num": "0001"}]
        if kind == "postgresql":
            options["database"] = request.getfixturevalue("postgres").new_database()
            copy_to(options["database"], rows)
        async with hosted(data, **options) as host:
            assert "fence" in (await host.scored())[-1].margins
            (door,), read = await host.client.cameras(), host.system.store.database.read
            assert ([rule.name for rule in door.options.rules], door.options.sensitivity) == (["fence"], -0.25)
            assert "guard:p%40ss@" in (await read(cameras.listed))["door"].url

            (before,), learned = rows["baselines"], await read(cameras.learned, "door", "scripted")
            assert len(learned) == 5 and all(values["light"] for values in before["learned"].values())
            assert learned == {question: values | {"light": 0} for question, values in before["learned"].items()}

            released = [pb.StoredIncident.FromString(row["body"]) for row in rows["incidents"]]
            assert (len(released), sum(each.false_alarm for each in released)) == (7, 1)
            for was in released:
                now = await host.client.incident(was.incident.id)
                assert frames_of(await host.client.clip(was.incident.id)) and now.incident.snapshots[0].jpeg
                now.incident.snapshots[0].ClearField("jpeg")
                assert (not now.open and now.interrupted) if was.open else now == was

            async def all_are_found():
                hits = await host.client.search("1", limit=100)
                spans = [(hit.stream.id, hit.start_s, hit.end_s) for hit in hits if hit.incident_id]
                return all(  # Incidents of one moment are one hit.
                    any(
                        id == was.stream.id and start_s <= was.incident.start_s <= end_s for id, start_s, end_s in spans
                    )
                    for was in released
                )

            await eventually(all_are_found)

            kept = {(each.stream.id, each.decision.start_s) async for each in host.client.decisions(page_size=1000)}
            assert len(rows["decisions"]) == 70
            assert kept >= {(row["stream_id"], row["start_s"]) for row in rows["decisions"]}

            logged = [pb.Update.FromString(row["body"]) for row in sorted(rows["updates"], key=lambda r: r["cursor"])]
            owed = [each.id for each in logged if each.stream.origin != pb.Stream.ORIGIN_RECORDING]
            await eventually(lambda: len(receiver.updates) >= len(owed))
            assert len(owed) > 15 and [each["update_id"] for each in receiver.updates[: len(owed)]] == owed
