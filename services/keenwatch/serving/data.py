"""Make the data folder and the database ready for one server."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from filelock import FileLock, Timeout

from keenwatch.errors import InputError
from keenwatch.settings import Settings
from keenwatch.store.database import Database
from keenwatch.store.evidence import EvidenceFolder


@contextmanager
def prepared(settings: Settings) -> Iterator[None]:
    """The lock is the operating system's, so a server that is killed leaves nothing to clean up."""
    with ExitStack() as held:
        try:
            settings.data.mkdir(parents=True, exist_ok=True, mode=0o700)
            held.enter_context(FileLock(settings.data / "lock", timeout=0))
            shutil.rmtree(settings.uploads, ignore_errors=True)
            # These hold footage and passwords, and the data folder may be one that others can read.
            settings.uploads.mkdir(mode=0o700)
            if settings.evidence is None:
                settings.evidence_folder.mkdir(mode=0o700, exist_ok=True)
            if settings.database is None:
                settings.database_file.touch(mode=0o600)
        except Timeout:
            raise InputError(f"{settings.data}: another server is using this folder") from None
        except OSError as error:
            raise InputError(f"{settings.data}: {error.strerror}") from None
        EvidenceFolder(settings.evidence_url)
        with closing(Database(settings.database_url)) as database:
            database.migrate()
        yield
