"""Each reader on files that were saved differently, damaged at random, or made to swell."""

import contextlib
import json
import pickle
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from dataset_files import SIZE, au_air, coco, voc, write, write_video
from hypothesis import given, settings
from hypothesis import strategies as st

from uav_data.readers import read_dataset
from uav_vision.errors import UavError

YOLO = {"images/a.jpg": SIZE, "labels/a.txt": "1 0.25 0.5 0.3 0.2\n"}
FRAME = {"M01/img000001.jpg": SIZE}
# The file under test, its clean text, and the rest of its dataset.
# fmt: off
CASES = [
    ("annotations/a.txt", "10.5,20,30,10,1,4\n", {"images/a.jpg": SIZE}),
    ("annotations/s.txt", "1,7,10.5,20,30,10,1,4,0,0\n", {"sequences/s/1.jpg": SIZE}),
    ("M01_gt_whole.txt", "1,7,10.5,20,30,10,1,1,3\n", FRAME),
    ("M01_gt_ignore.txt", "1,7,10.5,20,30,10\n", {"M01_gt.txt": "1,7,1,2,3,4,1", **FRAME}),
    ("quad/video0/annotations.txt", "3 10.5 20 40 30 0 0 0 1 Biker\n", {}),
    ("s.0.0.txt", "3 0.25 0.5 0.3 0.2\n", {"s.0.0.jpg": SIZE}),
    ("labels/a.txt", YOLO["labels/a.txt"], YOLO),
    ("classes.txt", "bus\ncar\n", YOLO),
    ("list.txt", "images/a.jpg\n", {**YOLO, "data.yaml": "val: list.txt\nnames: [bus, car]"}),
    ("ImageSets/val.txt", "a\n", {"Annotations/a.xml": voc("car"), "images/a.jpg": SIZE}),
    ("mine.yaml", "names: [bus, car]\nnc: 2\npath: .\nval: images\n", YOLO),
    ("mine.json", json.dumps(coco(), indent=1), {"a.jpg": SIZE}),
    ("annotations.json", json.dumps(au_air(), indent=1), {"a.jpg": SIZE}),
    ("a.xml", voc("car"), {"a.jpg": SIZE}),
]
ODD_VALUES = [
    b"", b"-1", b"0", b"1e308", b"9" * 5000, b"NaN", b"null", b"true", b"[]", b"{}", b"[[1]]",
    b'""', b'"\\u0000"', b'"\\ud800"', b'"\\UFFFFFFFF"', b"x" * 300, b"\0", b"\xff", b"\n", b"../",
    b"*a", b"[" * 2000,
]
# fmt: on


def cells(separator, cell=str):
    return lambda text: separator.join(map(cell, re.split("[ ,]", text.strip())))


# Each gives the clean result, or else an error that matches.
ANY_FILE = [
    (lambda text: "\ufeff" + text, None),
    (lambda text: text.replace("\n", "\r\n\r\n"), None),
    (lambda text: text.encode("utf-16"), "save it as UTF-8"),
]
LISTS = [
    (lambda text: f"# Flight 12\n{text};;\n", None),
    (lambda text: re.sub("(.+)", r'"\1",', text), None),
]
TABLES = [
    *((cells(separator), None) for separator in ";,\t "),
    (lambda text: f"Flight 12\nleft;top\n\n{text.upper()},,,\n", None),
    (cells(",", lambda cell: '"{}"'.format(cell.replace(".", ","))), None),
    (cells(";", lambda cell: cell.replace(".", ",")), "points for decimals"),
]


@pytest.fixture(scope="module", params=CASES, ids=[case[0] for case in CASES])
def case(request, tmp_path_factory):
    name, text, others = request.param
    root = write(tmp_path_factory.mktemp("labels"), others)
    if "video0" in name:
        write_video(root / "quad/video0/video.mov", 1)

    def read(content):
        dataset = read_dataset(write(root, {name: content}))
        truths = [(sample.name, repr(sample.truth)) for sample in dataset.samples]
        return dataset.layout, dataset.labels, truths

    return SimpleNamespace(name=name, text=text, read=read)


def test_a_file_saved_another_way_reads_the_same_or_names_the_cause(case):
    clean = case.read(case.text)
    rows = TABLES if case.text[0].isdigit() else LISTS if case.name.endswith(".txt") else []
    for save, cause in ANY_FILE + rows:
        try:
            assert case.read(save(case.text)) == clean, save(case.text)
        except UavError as error:
            assert cause and cause in str(error), save(case.text)


def damaged(data):
    """With a few of its words, numbers, strings or marks replaced."""
    pieces = re.findall(rb'"[^"]*"|[\w.]+|\s+|.', data, re.DOTALL)
    values = st.sampled_from(ODD_VALUES) | st.sampled_from(pieces) | st.binary(max_size=2)
    edits = st.dictionaries(st.integers(0, len(pieces) - 1), values, min_size=1, max_size=2)
    return edits.map(lambda new: b"".join(new.get(*pair) for pair in enumerate(pieces)))


@settings(max_examples=80)
@given(data=st.data())
def test_damage_gives_a_dataset_or_our_error(case, data):
    with contextlib.suppress(UavError):
        assert case.read(data.draw(damaged(case.text.encode())))[2]


class CarProp:
    def __init__(self):
        self.loc_1, self.loc_2, self.obj_class = 5, 5, 2


@given(damaged(pickle.dumps({"Utah": {"s": [CarProp()]}}, 0)))
def test_a_damaged_pickle_gives_a_dataset_or_our_error(tmp_path_factory, content):
    files = {"Objects_All.pickle": content, "Utah/s.png": SIZE}
    with contextlib.suppress(UavError):
        assert read_dataset(write(tmp_path_factory.mktemp("pickle"), files)).samples


def test_files_that_would_fill_the_memory_are_refused(tmp_path):
    aliases = "a0: &a0 [x]\n" + "".join(
        f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
    )
    entities = "".join(f'<!ENTITY a{n + 1} "{f"&a{n};" * 9}">' for n in range(12))
    swelling = [
        ("data.yaml", f"{aliases}train: *a12", "must be a path"),
        ("data.yaml", f"{aliases}train: .\nnames: [a]\nnc: *a12", "`nc` is"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY a0 "x">{entities}]>{voc("&a12;")}', "entity"),
        ("val.json", "[" * 10**6, "not valid JSON"),
        ("val.json", "[" + "[]," * 5_000_000, "do not fit in memory"),
        ("Objects.pickle", b"Nr\xff\xff\xff\x7f.", "is not COWC-M"),
        *((name, 2**33, "over the limit") for name in ("a.txt", "a.xml", "val.json", "data.yaml")),
    ]
    for index, (name, content, _) in enumerate(swelling):
        sparse = isinstance(content, int)
        write(tmp_path / str(index), {"a.jpg": SIZE, name: b"" if sparse else content})
        if sparse:
            with (tmp_path / str(index) / name).open("wb") as file:
                file.truncate(content)
    script = """if True:
        import pathlib, resource, sys
        from uav_data.readers import UavError, read_dataset
        used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        for index in range(int(sys.argv[1])):
            try:
                read_dataset(pathlib.Path(str(index)))
            except UavError as error:
                print(error)
    """
    command = [sys.executable, "-c", script, str(len(swelling))]
    messages = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    for message, (_, _, cause) in zip(messages, swelling, strict=True):
        assert cause in message
