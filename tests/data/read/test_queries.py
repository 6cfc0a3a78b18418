import pytest

from jaxca.data.read import Documents, read_queries
from jaxca.errors import JaxcaError

EXPECTED = Documents(["fees, & limits", 'a "lost" card'], ["51", "q2"])
SAVED_AS = {
    "beir.jsonl": '{"_id": 51, "text": "fees, & limits", "metadata": {}}\n{"_id": "q2", "text": "a \\"lost\\" card"}\n',
    "bare.tsv": '51\tfees, & limits\nq2\ta "lost" card\n',
    "bare.txt": '51\tfees, & limits\r\n\r\nq2\ta "lost" card',
    "bare.csv": '51,"fees, & limits"\nq2,"a ""lost"" card"\n',
    "other names.tsv": 'Nr\tFrage\n51\tfees, & limits\nq2\ta "lost" card\n',
    "titled.csv": 'Our queries\n\nQuery;Query-ID;by\nfees, & limits;51;x\n"a ""lost"" card";q2;y\n',
    "two ids.tsv": 'id\tqid\ttitle\ttext\n0\t51\t\tfees, & limits\n1\tq2\t\ta "lost" card\n',
    "topics.51-52": "<top>\n<num> Number: 051\n<title> Topic: fees, &\n limits\n\n<desc> Description:\nMore.\n</top>\n"
    '<TOP><NUM>q2</NUM><TITLE>a "lost" card</TITLE></TOP>',
    "topics.xml": '<topics><topic number="51"><query>fees, &amp; limits</query></topic>\n'
    '<topic number="q2" type="x"><query>a "lost" card</query><question>?</question></topic></topics>',
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_queries_as_people_save_them_give_one_result(save, name):
    assert read_queries(save(name, SAVED_AS[name])) == EXPECTED


def test_columns_can_be_named(save):
    path = save("a.csv", "key,id,head,body\nk,1,a,b\n")
    assert read_queries(path, id_column="key", text_columns=["head", "body"]) == Documents(["a b"], ["k"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "lost card\nhigh fees\n", "no column of ids.*id_column="),
        ("a.txt", "hello, where is my card\nfees\n", "no column of ids|line 2 is not an id and a text"),
        ("a.csv", "text,team\nlost,cards\n", "no column of ids"),
        ("a.jsonl", '{"text": "a"}\n', "no column of ids"),
        ("a.jsonl", '{"_id": "1", "body": "a"}\n', "no column 'text'.*text_columns="),
        ("a.tsv", "1\ta\n2\tb\tc\n3\td\n", "line 2 is not an id and a text"),
        ("a.tsv", "1\ta\n1\tb\n", "duplicate id '1'"),
        ("a.tsv", "", "no queries"),
        ("a.txt", "<top><num>1<title>a</top>\n<top><num>2</top>", "line 2: the topic lacks"),
    ],
)
def test_queries_without_clear_ids_are_refused(save, name, content, message):
    with pytest.raises(JaxcaError, match=message):
        read_queries(save(name, content))


@pytest.mark.parametrize("name", SAVED_AS)
def test_queries_that_need_no_ids_keep_those_that_they_have(save, name):
    assert read_queries(save(name, SAVED_AS[name]), numbered=True, usual={"text_columns": ["body"]}) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "hello, card\n2 fees\n"), ("a.csv", 'subject,body\n"hello,",card\n2,fees\n')]
)
def test_any_corpus_can_be_numbered_queries(save, name, content):
    queries = read_queries(save(name, content), numbered=True, usual={"text_columns": ["subject", "body"]})
    assert queries == Documents(["hello, card", "2 fees"], ["0", "1"])
