import pytest

from keenwatch.core.errors import InputError
from keenwatch.evaluation.labels import Label, read_labels

HEADER = "video,label,start_s,end_s\n"


def read(tmp_path, text):
    (tmp_path / "labels.txt").write_text(text)
    return read_labels(tmp_path / "labels.txt")


def test_a_table_gathers_a_videos_rows(tmp_path):
    labels = read(tmp_path, HEADER + "x\\a.MP4,Fall,1,2\nx/a,fire,4,5\nx/a,fire,4,5\nb.mp4,NORMAL.,,")
    assert not labels.in_frames
    assert labels.find("/data/a.avi") == Label("x\\a.MP4", frozenset({"fall", "fire"}), frozenset({(1, 2), (4, 5)}))
    assert labels.find("b") == Label("b.mp4")


def test_annotations_with_classes(tmp_path):
    labels = read(tmp_path, "A.2001.mp4  Riot,Abuse  5  9  20  30  -1  -1  \r\n\r\nA.2002\tNormal\t-1\t-1")
    assert labels.in_frames
    assert labels.find("A.2001").classes == {"riot", "abuse"}
    assert labels.find("A.2001").ranges == {(5, 9), (20, 30)}
    assert labels.find("A.2002.mp4") == Label("A.2002")
    assert labels.find("B_label_A") is None


def test_xd_violences_own_file(tmp_path):
    labels = read(tmp_path, "v=x__#1_label_B2-G-0 5 9\n")
    assert labels.default_fps == 24
    assert labels.find("v=x__#1_label_B2-G-0.mp4").classes == {"shooting", "explosion"}
    assert labels.find("Film.2001__#2_label_A.mp4") == Label("Film.2001__#2_label_A")
    assert labels.find("Film.2001__#3_label_B1-0-0.mp4") is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no video is labelled"),
        ("video,label,start_s\na,fall,1", "line 2: 'fall' needs start_s and end_s"),
        ("video,label,camera\na,fall,x\na,fire,y", "a is given two cameras"),
        (HEADER + "a,,1,2", "line 2: video and label"),
        (HEADER + "a,fall,3,2", "line 2: 3 to 2"),
        (HEADER + "a,fall,1,2\na,normal,,", "both normal and abnormal"),
        (HEADER + "x/a,fall,1,2\ny/a,fall,1,2", "x/a and y/a have the same name"),
        ("a Arson 5 9 12", "line 1: frame 12"),
        ("a Arson 9 5", "line 1: frame 9"),
        ("a Arson 1.5 3", "line 1: expected"),
        ("a Arson -1 -1", "line 1: a normal video"),
        ("a Normal 1 2", "line 1: a normal video"),
        ("a Arson 1 2\nb 1 2", "line 2: some lines have a class"),
    ],
)
def test_names_the_mistake(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_xd_violence_reads_the_same_in_both_formats(shared, tmp_path):
    path = shared / "recorded/xd-violence/annotations.txt"
    lines = [line.split() for line in path.read_text().splitlines()]
    own = read(tmp_path, "\n".join(" ".join([name, *frames]) for name, kind, *frames in lines if kind != "Normal"))
    expected = read_labels(path).videos.values()
    assert len(expected) == 800
    assert [own.find(label.video) for label in expected] == list(expected)
