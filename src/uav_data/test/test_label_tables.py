import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uav_data.readers.files import MAX_LABEL_MIB
from uav_data.readers.table import group_rows, read_table
from uav_vision.errors import UavError


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "labels.txt"


@given(
    rows=st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 3), min_size=1, max_size=5),
    separator=st.sampled_from([",", ", ", ";", "\t", " ", "   "]),
    ending=st.sampled_from(["\n", "\r\n", "\r", ",\n", " \n\n", "\n;;\n", "\n# note\n"]),
    title=st.sampled_from(["", "\ufeff", "Flight 12\n\n", "\ufeffx,y,z\r\n"]),
    quote=st.sampled_from(["", '"']),
)
def test_a_table_reads_the_same_however_it_was_saved(file, rows, separator, ending, title, quote):
    lines = [separator.join(f"{quote}{value}{quote}" for value in row) + ending for row in rows]
    file.write_bytes((title + "".join(lines)).encode())
    np.testing.assert_array_equal(read_table(file, "x y z").values, rows)


@given(st.text('0123456789.,; \t\n\r"#-ena\0', max_size=40))
def test_any_text_gives_finite_rows_or_a_message(file, text):
    file.write_bytes(text.encode())
    try:
        table = read_table(file, "x y", spare=1)
    except UavError as error:
        assert "labels.txt, line" in str(error)
    else:
        assert table.values.shape == (len(table.places), 2)
        assert np.isfinite(table.values).all()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"1,2,3\n" * 5000 + b"1,2\n", "line 5001"),
        (b"1,2,3\n1,,3\n", "line 2"),
        (b"1,2,3\n#VALUE!,2,3\n", "line 2"),
        (b"1;2,5;3\n", "points for decimals"),
        (b"car 1 2 3\n1 2 3\n", "line 1"),
        (b"no numbers at all\n", "line 1"),
        ("1,2,3".encode("utf-16"), "save it as UTF-8"),
    ],
    ids=range(7),
)
def test_errors_name_the_line(file, data, message):
    file.write_bytes(data)
    with pytest.raises(UavError, match=message):
        read_table(file, "x y z")


def test_an_oversized_file_is_refused(file):
    with file.open("wb") as sparse:
        sparse.truncate((MAX_LABEL_MIB << 20) + 1)
    with pytest.raises(UavError, match="over the limit"):
        read_table(file, "x")


@given(st.lists(st.integers(0, 5)))
def test_rows_are_grouped_in_order(keys):
    groups = group_rows(np.array(keys), range(5))
    expected = [[row for row, key in enumerate(keys) if key == wanted] for wanted in range(5)]
    assert [group.tolist() for group in groups] == expected


def test_an_empty_cell_between_tabs_does_not_shift_the_columns(file):
    file.write_text("1\t\t3\t4\n")
    with pytest.raises(UavError, match="line 1"):
        read_table(file, "x y z", spare=1)
