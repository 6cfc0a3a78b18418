import io
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxca.data.read import files, limits, read_documents, read_log, read_pairs
from jaxca.errors import JaxcaError

FOREIGN = {
    "gbk": "我的银行卡丢了",
    "big5": "我的銀行卡丟了",
    "shift_jis": "カードをなくしました",
    "euc_kr": "카드를 잃어버렸어요",
    "cp1251": "Моя карта не работает",
    "koi8_r": "Моя карта не работает",
    "cp1253": "Η κάρτα μου δεν λειτουργεί",
    "cp1250": "Zgubiłem kartę, proszę o pomoc. Hasło też się nie zgadza",
    "cp1254": "Kartımı kaybettim, şifremi değiştirmek istiyorum",
}
WESTERN = ["café", "naïve", "£5 fee", "señor", "It’s “fine” – €5", "Grüße", "ação", "à", "© 2024", "½ cup at 180°C"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("text", [*WESTERN, "~{ab~}", "a"])
def test_short_files_decode_exactly(save, text, encoding):
    assert read_documents(save("a.txt", text + "\n", encoding)).texts == [text]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Grüße aus Köln", "plain words", "привет мир"])
def test_utf16_needs_no_byte_order_mark(save, text, encoding):
    assert read_documents(save("a.txt", f"{text}\nzwei\n", encoding)).texts == [text, "zwei"]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n")), max_size=5))
def test_any_valid_utf8_reads_back_whole(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes("".join(f"{line}\n" for line in ["", *lines]).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "SAMPLE_BYTES", 3)
        patch.setattr(limits, "BLOCK_CHARS", 3)
        assert read_documents(path).texts == ["", *lines]


@pytest.mark.parametrize(
    "text", ["\x1b[31mred\x1b[0m", "\x1b$Bab\x1b(B", "a\x0cb", "one\0two", "\x01\x02\x07", "+AGE-"]
)
def test_control_codes_in_utf8_are_text(save, text, caplog):
    assert read_documents(save("a.log", f"{text}\n" * 20 + "ü")).texts == [text] * 20 + ["ü"]
    assert not caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_after_megabytes(save, encoding):
    path = save("a.txt", "\x0c\n" + ("x" * 99 + "\n") * 42_000 + "grün\n", encoding)
    assert read_documents(path).texts[-1] == "grün"


def test_windows_1252_is_announced_even_with_colour_codes(save, caplog):
    assert read_documents(save("a.log", "\x1b[1mcafé\n" * 9, "cp1252")).texts[0] == "\x1b[1mcafé"
    assert "is read as Windows-1252" in caplog.text


@pytest.mark.parametrize("english_rows", [0, 3000])
@pytest.mark.parametrize("encoding", FOREIGN)
def test_another_encoding_is_refused_until_it_is_named(save, encoding, english_rows):
    path = save("a.csv", "n;text\n" + "1;plain words\n" * english_rows + f"2;{FOREIGN[encoding]}\n", encoding)
    with pytest.raises(JaxcaError, match=r"a\.csv.* not (valid )?UTF-8.*encoding="):
        read_documents(path)
    assert read_documents(path, encoding=encoding).texts[-1] == FOREIGN[encoding]


@pytest.mark.parametrize("gap", [0, 200])
def test_a_stray_byte_in_utf8_is_refused_with_its_line(save, monkeypatch, gap):
    monkeypatch.setattr(files, "SAMPLE_BYTES", 20)
    between = b"plain\n" * gap
    with pytest.raises(JaxcaError, match=rf"line {gap + 2} is not valid UTF-8: see the byte 0x92"):
        read_documents(save("a.txt", "café\n".encode() + between + b"it\x92s\n"))
    with pytest.raises(JaxcaError, match="line 1 is not valid UTF-8"):
        read_documents(save("b.txt", b"it\x92s\n" + between + "café\n".encode()))


def test_every_reader_takes_an_encoding(save, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("да".encode("cp1251"))))
    assert read_documents(Path("-"), encoding="cp1251").texts == ["да"]
    assert read_documents(save("c/a.txt", "да", "cp1251").parent, encoding="cp1251").texts == ["да"]
    assert read_pairs(save("p.csv", "да,нет,1", "cp1251"), encoding="cp1251").first == ["да"]
    assert read_log(save("l.csv", "user,time,text\nu,0,да", "cp1251"), encoding="cp1251").texts == ["да"]
    assert read_documents(save("bom.txt", "a", "utf-8-sig"), encoding="utf-8").texts == ["a"]


@pytest.mark.parametrize("name", ["latin-99", "hex"])
def test_an_unknown_encoding_is_named(save, name):
    with pytest.raises(JaxcaError, match=f"unknown encoding '{name}'"):
        read_documents(save("a.txt", "a"), encoding=name)
