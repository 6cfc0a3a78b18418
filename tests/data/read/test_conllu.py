import pytest

from jaxca.data.read import Documents, read_documents
from jaxca.errors import JaxcaError


def word(number, form, tag="_"):
    return f"{number}\t{form}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n"


FIRST = word("1-2", "im") + word(1, "in", "ADP") + word(2, "dem", "DET") + word("2.1", "gap")
SECOND = word(1, "#", "SYM")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_sentences_give_words_tags_and_ids(save, ending):
    content = f"# newdoc\n# sent_id = a\n{FIRST}\n\n# sent_id=b\n{SECOND}".replace("\n", ending)
    assert read_documents(save("a.conllu", content)) == Documents(
        [["in", "dem"], ["#"]], ["a", "b"], [["ADP", "DET"], ["SYM"]]
    )


def test_sentences_without_an_id_are_numbered_only_among_others(save):
    assert read_documents(save("a.conllu", f"{FIRST}\n{SECOND}")).ids is None
    assert read_documents(save("b.conllu", f"# sent_id = a\n{FIRST}\n{SECOND}")).ids == ["a", "1"]


def test_tags_are_dropped_when_some_documents_have_none(save):
    assert read_documents([save("a.conllu", SECOND), save("b.txt", "b")]).tags is None


@pytest.mark.parametrize(
    ("content", "message"),
    [(SECOND + "2 spaces _ X\n", "line 2 has 1 field"), (SECOND + SECOND, "line 2 has the word number '1' where 2")],
)
def test_a_malformed_line_is_named_with_its_cause(save, content, message):
    with pytest.raises(JaxcaError, match=rf"a\.conllu, {message}"):
        read_documents(save("a.conllu", content))
