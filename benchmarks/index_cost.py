"""The CPU time that keeping a moment for search adds to a busy 720p camera's decision."""

import asyncio
import tempfile
import time
from contextlib import closing

from capacity import scenes
from films import film
from footage import frames_of, play
from keenwatch.analysis.search.embedding import model_of
from keenwatch.analysis.search.moments import MomentCutter
from keenwatch.analysis.service import Service
from keenwatch.config.settings import load_settings
from keenwatch.coordinator.data_folder import prepared
from keenwatch.stages.building import local_stages
from keenwatch.store import embeddings
from keenwatch.store.database import Database
from keenwatch.store.streams import camera_stream


async def main(data: str) -> None:
    settings = load_settings(profile="cpu", data=data)
    profile, films = settings.resolved_profile(), [film(scene, "720p") for scene in scenes("calm")[:3]]
    service, cutter = Service(settings, profile, local_stages(profile)), MomentCutter(model_of(profile))
    started_s = time.process_time()
    windows = [scored for path in films for scored in (await play(service, frames_of(path))).windows]
    deciding_s = time.process_time() - started_s
    with prepared(settings), closing(Database(settings.database_url)) as database:
        started_s = time.process_time()
        for moment in filter(None, map(cutter.step, windows)):
            with database.transaction() as connection:
                embeddings.add_all(connection, [(camera_stream("gate"), moment)])
        indexing_s = time.process_time() - started_s
    print(f"{1000 * indexing_s / len(windows):.1f} ms, or {indexing_s / deciding_s:.1%}, over {len(windows)} decisions")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(folder))
