"""Question files as people save them."""

import pytest

from reactcli import ReactError
from reactcli.runs import questions
from reactcli.runs.records import Input


def read_rows(content, source, column=None, template=None, **facts):
    data = content.encode() if isinstance(content, str) else content
    return list(questions.read_rows(Input(data, source, **facts), column, template))


CLEAN = 'id,question,tag\n1,"Café, or tea?",a\n2,"Two\nlines",b\n'
TABLES = [
    CLEAN,
    CLEAN.replace("\n", "\r\n"),
    'id;question;tag\n1;Café, or tea?;a\n2;"Two\nlines";b',
    'sep=;\nid;question;tag\n1;Café, or tea?;a\n2;"Two\nlines";b',
    'id\tquestion\ttag\n1\tCafé, or tea?\ta\n2\t"Two\nlines"\tb\n',
    'My questions,,\n\n ID , Question ,tag\n1, "Café, or tea?",a\n,,\n\n2,"Two\nlines",b\n',
    '{"id": "1", "Question": "Café, or tea?", "tag": "a"}\r\n\n'
    '{"id": "2", "question": "Two\\nlines", "tag": "b"}',
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("source", ["q.csv", "stdin"])
@pytest.mark.parametrize("text", TABLES, ids=range(len(TABLES)))
def test_tables(text, source, encoding):
    rows = read_rows(text.encode(encoding), source)
    expected = [("1", "Café, or tea?", {"tag": "a"}), ("2", "Two\nlines", {"tag": "b"})]
    assert [(row.id, row.question, row.columns) for row in rows] == expected


def test_plain_lines_keep_their_commas_and_quotes():
    lines = ["Which question, please?", 'Say "hi", then; stop', "question"]
    assert [row.question for row in read_rows("\r\n\r\n".join(lines), "q.txt")] == lines


def test_column_and_template():
    assert read_rows("item,n\nbag,2", "a.csv", column="Item")[0].question == "bag"
    (row,) = read_rows("item,n\n{n},2", "a.csv", template="Is {item} in {{stock}}?")
    assert (row.question, row.columns) == ("Is {n} in {stock}?", {"item": "{n}", "n": "2"})


@pytest.mark.parametrize(
    ("source", "text", "complaint"),
    [
        ("a.csv", "id,questoin\n1,a", "line 1.*'questoin'"),
        ("a.csv", "id,question\n1,a\n2,b, c", "line 3.*more cells"),
        ("a.csv", 'id,question\n1,"a\n2,b', "line 2.*quote"),
        ("a.csv", "id,question\n1,", "line 2.*empty"),
        ("a.csv", "question,Question,id\na,b,1", "two columns"),
        ("a.jsonl", '{"question": "a"}\n{"question": ', "line 2"),
        ("a.json", '[\n{"question": "a"},\n]', "not one JSON array.*line 3"),
        ("a.txt", "\n \n", "no questions"),
        ("stdin", "id,prompt\n1,Hi", "line 1.*prompt"),
        ("stdin", "questoin\nHi", "line 1.*questoin"),
        ("a.csv", "", "no questions"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(source, text, complaint):
    with pytest.raises(ReactError, match=complaint):
        read_rows(text, source)


@pytest.mark.parametrize("source", ["q.txt", "stdin"])
@pytest.mark.parametrize(
    "line", ["Translate: answer, question, doubt", "Put into German the words a, question, b"]
)
def test_a_question_is_not_taken_for_a_header(source, line):
    assert len(read_rows(f"Name a tree\n{line}\nSay red, green, blue", source)) == 3
