import io

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

from keenwatch.core.errors import InputError, LimitError
from keenwatch.core.methods.boxes import WHOLE
from keenwatch.stages.arrow import from_bytes, to_bytes
from keenwatch.video.pictures import Picture, thumbnail, to_jpeg, without_regions
from keenwatch.video.pushed import PushedFrames
from keenwatch_client import Frame
from keenwatch_client.frames import to_ipc
from scripted import picture

JPEG = to_jpeg(picture(1))


def batch(*rows):
    return to_ipc(
        pa.RecordBatch.from_pylist([{"sequence": i, "time_s": i, "image": JPEG, **r} for i, r in enumerate(rows)])
    )


def read(data):
    return [(frame.sequence, frame.render(10**6)) for frame in PushedFrames(0.5).read(data)]


def test_raw_and_jpeg_frames_give_the_picture():
    wide = picture(1)[:32]
    np.testing.assert_array_equal(read(to_ipc(Frame(0, wide).to_batch(0)))[0][1], wide)
    assert read(batch({}))[0][1].mean() == pytest.approx(picture(1).mean(), abs=3)


def test_a_jpegs_orientation_is_applied():
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(picture(0)[:32]).save(file, "JPEG", exif=exif)
    assert read(batch({"image": file.getvalue()}))[0][1].shape == (64, 32, 3)


def test_resent_frames_are_skipped():
    assert [n for n, _ in read(batch({}, {}, {"sequence": 1, "time_s": 1}, {}))] == [0, 1, 3]


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        (b"not arrow", InputError, "not an Arrow IPC stream"),
        (batch({"image": b"GIF89a"}), InputError, "frame 0: the image is not a JPEG"),
        (batch({"image": JPEG[:900]}), InputError, "frame 0: the JPEG is damaged"),
        (batch({"image": bytes(11), "width": 2, "height": 2}), InputError, "11 bytes are not an RGB picture of 2 x 2"),
        (batch({"time_s": None}), InputError, "needs a sequence, a time_s and an image"),
        (batch({"time_s": float("nan")}), InputError, "must be in seconds"),
        (batch({"time_s": 1_800_000_000_000}), InputError, "must be in seconds"),
        (batch({}, {"time_s": -1}), InputError, "frame 1: time_s goes back"),
        (batch({}, {"time_s": 10**6}), LimitError, "past the limit of 3600 s"),
        (batch({"image": to_jpeg(np.zeros((8, 9000, 3), np.uint8))}), LimitError, "9000 x 8 is past the limit"),
    ],
    ids=range(10),
)
def test_a_malformed_frame_is_refused_with_its_cause(data, kind, cause):
    with pytest.raises(kind, match=cause):
        read(data)


def test_a_plain_jpeg_is_kept_as_it_came_but_never_once_it_is_changed_or_holds_metadata():
    def sent(**options):
        Image.fromarray(picture(0).repeat(4, 0).repeat(4, 1)).save(file := io.BytesIO(), "JPEG", **options)
        (frame,) = PushedFrames(0.5).read(batch({"image": file.getvalue()}))
        return file.getvalue(), frame

    file, frame = sent(quality=50)
    shown = frame.render(10**6)
    assert to_jpeg(shown) == file
    np.testing.assert_array_equal(thumbnail(shown), thumbnail(np.array(shown)))
    travelling = to_bytes([shown], Picture)
    assert len(travelling) < shown.nbytes / 4
    np.testing.assert_array_equal(from_bytes(travelling, Picture)[0], shown)
    painted = without_regions(shown, [WHOLE])
    assert (thumbnail(painted) == 128).all() and np.ptp(Image.open(io.BytesIO(to_jpeg(painted)))) == 0
    assert Image.open(io.BytesIO(to_jpeg(sent()[1].render(128 * 128)))).size == (128, 128)
    assert b"secret" not in to_jpeg(sent(comment="secret")[1].render(10**6))
