import pytest

from keenwatch.core.errors import InputError
from keenwatch.core.tables import read_table


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(row.text("name"), row.number("start_s")) for row in read_table(path, ["name", "start_s"])]


@pytest.mark.parametrize(
    "content",
    [
        "name,start_s\na,7.5\nb,\n",
        "\ufeffname,start_s\r\na,7.5\r\nb\r\n",
        "name,start_s\ra,7.5\rb,",
        "sep=;\nName;Start (s)\na;7,5\nb;\n",
        "Site 4, March\n\nSTART_S\tnote\tNAME\n7.5\tx\ta\n\t\t\n\t\tb\n",
        'name, start_s\n "a" ,"7,5"\n# a remark\nname,start_s\nb, ,,\n',
        'name|start_s|note\na|7.5|"two\nlines"\nb||\n',
    ],
)
def test_reads_a_table_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == [("a", 7.5), ("b", None)]


def test_three_decimals_after_a_comma_are_decimals_among_semicolons(tmp_path):
    assert read(tmp_path, "name;start_s\na;8,333") == [("a", 8.333)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column name, start_s"),
        ("name,begin\na,1", "no column start_s"),
        ("name,start_s,Name\na,1,b", "name appears more than once"),
        ("title\nname,start_s\n\na,soon", "line 4: start_s is 'soon'"),
        ("name,start_s\na,nan", "not a finite number"),
        ("name,start_s\na,inf", "not a finite number"),
        ('name,start_s\na,"1,234"', "ambiguous"),
        ("name;start_s\na;7,5\nb;1.234", "line 3: .*ambiguous"),
        ("name,start_s\na,7,5", "line 2: more cells"),
        ('name,start_s\n"a,1\nb,2\n', "line 2: a quotation mark"),
        ("name,start_s\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_names_what_it_cannot_read(tmp_path, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(tmp_path, content)


def test_an_absent_optional_column_is_empty(tmp_path):
    (tmp_path / "t.csv").write_text("name\na")
    (row,) = read_table(tmp_path / "t.csv", ["name"], ["p3"])
    assert (row.line, row.text("p3"), row.number("p3")) == (2, "", None)
