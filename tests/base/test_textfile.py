"""Files as editors save them."""

import pytest

from chips_hermes.base.textfile import NotText, read_text

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["unmarked", "marked"])
@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["", "{}", "# Zoë\napprovals: 研究\n"])
def test_each_form_of_unicode_reads_alike(tmp_path, text, encoding, mark):
    (path := tmp_path / "file").write_bytes((mark + text).encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["unmarked", "marked"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_line_of_a_broken_character_is_named(tmp_path, encoding, mark):
    # In UTF-16, one byte of 上 is that of a line feed.
    text = mark + "a: 上\r\nb: 2\rc: \udc00\n"
    (path := tmp_path / "file").write_bytes(text.encode(encoding, "surrogatepass"))
    with pytest.raises(NotText, match="line 3, is not UTF-8"):
        read_text(path)
