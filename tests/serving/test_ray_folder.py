import subprocess
import sys
import tempfile
from pathlib import Path

from keenwatch.serving.ray_folder import ray_folder

HOLD = "from keenwatch.serving.ray_folder import *\nwith ray_folder() as folder: print(folder, flush=True); input()"


def test_the_next_start_deletes_a_killed_server_s_folder_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (unrelated := tmp_path / "kwallet").mkdir()
    with subprocess.Popen([sys.executable, "-c", HOLD], stdin=-1, stdout=-1, text=True) as server:
        folder = Path(server.stdout.readline().strip())
        with ray_folder():
            assert folder.is_dir()
        server.kill()
    assert folder.is_dir()
    with ray_folder() as own:
        assert set(tmp_path.iterdir()) == {own, unrelated}
    assert list(tmp_path.iterdir()) == [unrelated]
