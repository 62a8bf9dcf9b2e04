"""Make the data folder and the database ready for one server."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from filelock import FileLock, Timeout

from keenwatch.config.settings import Settings
from keenwatch.core.errors import InputError
from keenwatch.store.database import Database
from keenwatch.store.evidence import EvidenceFolder

_ABANDONED_AFTER_S = 24 * 3600


@contextmanager
def prepared(settings: Settings) -> Iterator[None]:
    """The lock is the operating system's, so a server that is killed leaves nothing to clean up."""
    with ExitStack() as held:
        with _explained(settings):
            settings.data.mkdir(parents=True, exist_ok=True, mode=0o700)
            held.enter_context(FileLock(settings.data / "lock", timeout=0))
            shutil.rmtree(settings.uploads, ignore_errors=True)
            prepare_uploads(settings)
            # These hold footage and passwords, and the data folder may be one that others can read.
            if settings.evidence is None:
                settings.evidence_folder.mkdir(mode=0o700, exist_ok=True)
            if settings.database is None:
                settings.database_file.touch(mode=0o600)
        EvidenceFolder(settings.evidence_url)
        with closing(Database(settings.database_url)) as database:
            database.migrate()
        yield


def prepare_uploads(settings: Settings) -> None:
    """On each Coordinator's own node. Others there may be using the folder, so only old files are taken for lost."""
    with _explained(settings):
        settings.uploads.mkdir(parents=True, exist_ok=True, mode=0o700)
    for file in settings.uploads.iterdir():
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                file.unlink()


@contextmanager
def _explained(settings: Settings) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"{settings.data}: another server is using this folder") from None
    except OSError as error:
        raise InputError(f"{settings.data}: {error.strerror}") from None
