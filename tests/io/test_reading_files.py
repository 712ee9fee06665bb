"""Bytes become text, headings find their roles, and questions are raised together."""

import codecs
import gzip

import pytest

from bertgp_jax.errors import InputError, InputWarning, ask, questions
from bertgp_jax.io.files import decode, read_bytes
from bertgp_jax.io.headings import matches

TEXT = "job,machine\nA,Fräse €\n"
MARKED = [("\ufeff" + TEXT).encode(name) for name in ("utf-16-be", "utf-16-le", "utf-8")]


@pytest.fixture(params=[None, "koi8-r"], ids=["no detector", "a wrong detector"])
def detector(request, monkeypatch):
    """Beautiful Soup asks a detector of encodings, if another package has installed one."""
    monkeypatch.setattr("bs4.dammit._chardet_dammit", lambda data: request.param)


@pytest.mark.parametrize("encoding", [None, "utf-16", "cp1250"])
def test_a_byte_order_mark_settles_the_encoding(encoding, detector):
    assert [decode(data, "a.csv", encoding) for data in MARKED] == [TEXT] * 3


def test_text_without_a_mark(detector):
    assert decode(TEXT.encode(), "a.csv") == TEXT
    assert decode("Łódź".encode("cp1250"), "a.csv", "Windows-1250") == "Łódź"
    assert decode("旋盤".encode("cp932"), "a.csv", "cp932") == "旋盤"
    with pytest.warns(InputWarning, match="read as Windows-1252"):
        assert decode(TEXT.encode("cp1252"), "a.csv") == TEXT


@pytest.mark.parametrize(
    ("data", "encoding"),
    [(b"job\x81\xe4", None), (b"Fr\xe4se", "utf-8"), (codecs.BOM_UTF8 + b"a\x81", None)],
)
def test_bytes_that_do_not_fit_are_never_guessed_at(data, encoding, detector):
    with pytest.raises(InputError, match=r"a.csv: not .* text; name its --encoding"):
        decode(data, "a.csv", encoding)


def test_a_gzip_file_is_unpacked_within_the_limit(tmp_path):
    (path := tmp_path / "a.tsv.gz").write_bytes(packed := gzip.compress(b"x" * 1000))
    assert read_bytes(path, 1000) == b"x" * 1000
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(path, 999)
    path.write_bytes(packed[:-5])
    with pytest.raises(InputError, match="not a whole gzip file"):
        read_bytes(path, 1000)


@pytest.mark.parametrize("name", ["time_min", "Time (min)", "TimeMin", "TIME", "length_km"])
def test_a_heading_fits_its_role_with_any_unit(name):
    assert matches(["id", name], {}, {"time": "length", "due": ""}) == {"time": [1]}


def test_nested_questions_are_raised_once_by_the_outermost_block():
    with pytest.raises(InputError, match=r"^first\n  second\n  broken$"), questions():
        with questions():
            ask("first")
        ask("second")
        ask("first")
        raise InputError("broken")
    with pytest.raises(InputError, match=r"^alone$"):
        ask("alone")
