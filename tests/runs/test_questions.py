"""Reading question files in the formats and encodings that users save them in."""

import io
import json
import tracemalloc
from datetime import datetime
from types import SimpleNamespace

import openpyxl
import pytest

from reactcli import ReactError
from reactcli.runs import questions
from reactcli.runs.evaluation.expectations import Expectation
from reactcli.runs.records import QuestionFile


def read_rows(content, source, column=None, template=None, **options) -> list[questions.Row]:
    data = content.encode() if isinstance(content, str) else content
    return list(questions.read_rows(QuestionFile(data, source, **options), column, template))


CLEAN = 'id,question,tag\n1,"Café, or tea?",a\n2,"Two\nlines",b\n'
TABLES = [
    CLEAN,
    CLEAN.replace("\n", "\r\n"),
    'id;question;tag\n1;Café, or tea?;a\n2;"Two\nlines";b',
    'sep=;\nid;question;tag\n1;Café, or tea?;a\n2;"Two\nlines";b',
    'id\tquestion\ttag\n1\tCafé, or tea?\ta\n2\t"Two\nlines"\tb\n',
    'My questions,,\n\n ID , Question ,tag\n1, "Café, or tea?",a\n,,\n\n2,"Two\nlines",b\n',
]
JSON_LINES = (
    '{"id": "1", "Question": "Café, or tea?", "tag": "a"}\r\n\n'
    '{"id": "2", "question": "Two\\nlines", "tag": "b"}'
)
FILES = [*((text, "q.csv") for text in TABLES), (JSON_LINES, "q.jsonl")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("is_piped", [False, True])
@pytest.mark.parametrize(("text", "name"), FILES, ids=range(len(FILES)))
def test_tables(text, name, is_piped, encoding):
    rows = read_rows(text.encode(encoding), "stdin" if is_piped else name)
    expected = [("1", "Café, or tea?", {"tag": "a"}), ("2", "Two\nlines", {"tag": "b"})]
    assert [(row.id, row.question, row.columns) for row in rows] == expected


def test_plain_lines_keep_their_commas_and_quotes():
    lines = ["Which question, please?", 'Say "hi", then; stop', "question"]
    assert [row.question for row in read_rows("\r\n\r\n".join(lines), "q.txt")] == lines


@pytest.mark.parametrize("source", ["q.txt", "q.md"])
@pytest.mark.parametrize(
    ("text", "file_format"),
    [
        ('{"question": "Who?"}\n{"question": "Why?"}', "json"),
        ('["Who?", "Why?"]', "json"),
        ("id,question\n1,Who?\n2,Why?", "csv"),
        ("Item ID\tQuestion\r\n1\tWho?\r\n2\tWhy?\r\n", "csv"),
        ("question\nWho?\nWhy?", "csv"),
    ],
)
def test_a_text_file_that_looks_like_another_format_needs_the_flag(source, text, file_format):
    with pytest.raises(ReactError, match=f"looks like .* --format {file_format} .* --format lines"):
        read_questions(text, source)
    assert read_questions(text, source, format=file_format) == ["Who?", "Why?"]
    assert read_questions(text, source, format="lines") == text.splitlines()


def test_column_and_template():
    assert read_rows("item,n\nbag,2", "a.csv", column="Item")[0].question == "bag"
    (row,) = read_rows("item,n\n{n},2", "a.csv", template="Is {item} in {{stock}}?")
    assert (row.question, row.columns) == ("Is {n} in {stock}?", {"item": "{n}", "n": "2"})


@pytest.mark.parametrize(
    ("source", "text", "message"),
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
        ("a.csv", JSON_LINES, "looks like JSON.*--format json"),
    ],
)
def test_ambiguous_input_is_refused_with_its_line_number(source, text, message):
    with pytest.raises(ReactError, match=message):
        read_rows(text, source)


@pytest.mark.parametrize("source", ["q.txt", "stdin"])
@pytest.mark.parametrize(
    "line", ["Translate: answer, question, doubt", "Put into German the words a, question, b"]
)
def test_a_question_is_not_mistaken_for_a_header(source, line):
    assert len(read_rows(f"Name a tree\n{line}\nSay red, green, blue", source)) == 3


def read_questions(content, source, **options):
    return [row.question for row in read_rows(content, source, **options)]


def test_the_extension_or_the_flag_decides_the_format():
    lines = ["Define entropy", "Define statement, question, command", "Name a river, a lake, a sea"]
    assert read_questions("\n".join(lines[::2]), "q.txt") == lines[::2]
    assert read_questions("\n".join(lines), "stdin", format="lines") == lines
    assert read_questions("id,question\n1,Who", "q.csv", format="lines") == ["id,question", "1,Who"]
    with pytest.raises(ReactError, match=r"line 2.*--format"):
        read_questions("\n".join(lines), "stdin")


@pytest.mark.parametrize("header", ["question", "question,tag"])
def test_a_header_inside_a_quoted_cell_is_only_text(header):
    cell = "Parse this:\nid,question\n1,Who"
    assert read_questions(f'{header}\n"{cell}"\nNext\n', "q.csv") == [cell, "Next"]


@pytest.mark.parametrize(
    "cells",
    [
        ['"Hamlet" was written by whom?', 'How long is 12"'],
        ['"Unclosed', 'closed by chance"'],
        ["Why, though?", "a,b;c"],
    ],
)
def test_stray_quotes_in_a_tsv_are_literal(cells):
    assert read_questions("id\tquestion\n" + "".join(f"1\t{cell}\n" for cell in cells), "q.tsv") == cells


def test_one_column_and_short_rows():
    assert read_questions("question\nWhy, though?\n", "q.tsv") == ["Why, though?"]
    assert read_rows("question,tag\nWhy?\n", "q.csv")[0].columns == {"tag": ""}


@pytest.mark.parametrize("source", ["q.json", "q.jsonl", "stdin"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("items", [["Who?", "Why?"], [{"question": "Who?"}, {"question": "Why?"}]])
def test_json_arrays(source, indent, items):
    assert read_questions(json.dumps(items, indent=indent), source) == ["Who?", "Why?"]


@pytest.mark.parametrize("source", ["q.xlsx", "stdin"])
def test_a_workbook(source):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Only notes"])
    sheet = book.create_sheet()
    for cells in [["My questions"], [], ["ID", "Question", "expect"], [7, "Sum?", 0.1 + 0.2]]:
        sheet.append(cells)
    sheet.append([8, "When?", datetime(2020, 1, 2)])
    book.save(saved)
    rows = [(row.id, row.question, row.get("expect")) for row in read_rows(saved.getvalue(), source)]
    assert rows == [("7", "Sum?", "0.3"), ("8", "When?", "2020-01-02")]
    with pytest.raises(ReactError, match="damaged or truncated"):
        read_rows(saved.getvalue()[:-100], source)


@pytest.mark.parametrize(
    ("source", "text", "right", "wrong"),
    [
        ("q.csv", 'question,expect\nq,"[1, 2]"', "They are 1 and 2.", "1 and 3"),
        ("q.jsonl", '{"question": "q", "expect": [1, 2]}', "[1, 2]", "12"),
        ("q.csv", "question;expect\nq;12,5", "12.5 kg", "125"),
        ("q.csv", "question;expect\nq;1.234,5", "1,234.5", "1.234"),
        ("q.csv", 'question,expect\nq,"1,250"', "1250", "1.25"),
    ],
)
def test_expected_values_follow_the_files_list_and_number_syntax(source, text, right, wrong):
    expectation = Expectation.from_row(read_rows(text, source)[0], source)
    assert expectation.find_failure(SimpleNamespace(answer=right)) is None
    assert expectation.find_failure(SimpleNamespace(answer=wrong))


def test_rows_are_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(questions, "_IN_MEMORY_BYTES", 1000)
    data = b"id,question\n" + b"1,What is the weight of a dog?\n" * 30_000
    tracemalloc.start()
    rows = questions.SpooledRows(questions.read_rows(QuestionFile(data, "q.csv")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(rows) == 30_000 and peak < 2 * len(data)


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.25, "0%", "25%"),
        (1 / 3, "0.00", "0.33"),
        (2134, "00000", "02134"),
        (1234.565, '"$"#,##0.00_);[Red]("$"#,##0.00)', "1234.57"),
        (1500, "0.00E+00", "1500"),
    ],
)
def test_a_number_is_read_as_its_cell_shows_it(value, number_format, shown):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["question"])
    book.active.cell(2, 1, value).number_format = number_format
    book.save(saved)
    assert read_questions(saved.getvalue(), "q.xlsx") == [shown]


@pytest.mark.parametrize(
    ("source", "text", "as_lines", "as_csv"),
    [
        ("q.txt", "Translate statement,question,command\nName a,b,c", 2, 1),
        ("q.txt", "My list\nItem ID, Question\n1, Who", 3, 1),
        ("q.tsv", 'question\n"To be\nHow long is 12"\nThird', 4, 2),
    ],
)
def test_a_file_that_could_be_lines_or_csv_needs_a_format(source, text, as_lines, as_csv):
    with pytest.raises(ReactError, match="--format csv"):
        read_questions(text, source)
    assert len(read_questions(text, source, format="lines")) == as_lines
    assert len(read_questions(text, source, format="csv")) == as_csv


@pytest.mark.parametrize(
    "text",
    [
        "Name a tree,oak\nquestion,expect\nSay hi,hi",
        "1,Name a tree,\nid,question,expect\n2,Say hi,hi",
        "Why?\nquestion\nSay hi",
        "Name a tree\nName a river\nquestion\nSay hi",
    ],
)
def test_a_question_above_the_header_is_refused(text):
    with pytest.raises(ReactError, match="Move the header to the top"):
        read_questions(text, "q.csv")


@pytest.mark.parametrize(
    "above", ["My questions,", "My questions\nSecond draft", "Author:,Ann\n", "# exported, by a script"]
)
def test_a_title_above_the_header_is_skipped(above):
    assert read_questions(f"{above}\nquestion,expect\nSay hi,hi", "q.csv") == ["Say hi"]


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for line in lines.split("\n"):
            sheet.append(line.split(","))
    book.save(saved)
    return saved.getvalue()


def test_every_visible_sheet_of_questions_is_read():
    data = workbook(
        one="question,tag\nWho?,a",
        notes="About\nWritten in May",
        hidden="question,tag\nOld?,x",
        template="question",
        two="Tag,Question\nb,Why?",
    )
    assert [(row.id, row.location, row.question, row.get("tag")) for row in read_rows(data, "q.xlsx")] == [
        (1, "sheet 'one', row 2", "Who?", "a"),
        (2, "sheet 'two', row 2", "Why?", "b"),
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,question\n1,Why?", "sheet 'two', row 2 has the id '1'"),
        ("id,question,answer\n2,Why?,So", "only one has the column 'answer'"),
        ("id,questions\n2,Say hi", "sheet 'two' seems to hold questions"),
        ("id,prompt\n2,Say hi", "sheet 'two' seems to hold questions"),
        ("2,Say hi\n3,Say bye", "sheet 'two' seems to hold questions"),
        ("2,Why?\n3,When?", "sheet 'two' seems to hold questions"),
        ("id,question\n2,", "sheet 'two', row 2 has an empty"),
    ],
)
def test_a_second_sheet_that_is_ambiguous_is_refused(second, message):
    with pytest.raises(ReactError, match=message):
        read_questions(workbook(one="id,question\n1,Who?", two=second), "q.xlsx")


@pytest.mark.parametrize(
    ("source", "content"),
    [
        ("q.csv", "item,remark\nOak,old\nElm,\n"),
        ("q.csv", "item;remark\nOak;old\nElm\n"),
        ("q.jsonl", '{"item": "Oak", "remark": "old"}\n{"item": "Elm", "remark": null}'),
        ("q.jsonl", '{"item": "Oak", "remark": "old"}\n{"item": "Elm"}'),
        ("q.xlsx", workbook(one="item,remark\nOak,old\nElm,")),
    ],
    ids=range(5),
)
def test_a_template_may_have_a_blank_cell(source, content):
    rows = read_rows(content, source, template="{item} ({remark})")
    assert [row.question for row in rows] == ["Oak (old)", "Elm ()"]


@pytest.mark.parametrize(
    ("source", "content", "message"),
    [
        ("q.csv", "id,item,remark\n1,,\n", "line 2 has an empty 'item'"),
        ("q.jsonl", '{"item": "Oak", "remarks": "old"}', "No row of q.jsonl has 'remark'. Did you mean"),
    ],
)
def test_a_template_with_only_blank_cells_or_a_misspelt_name_is_refused(source, content, message):
    with pytest.raises(ReactError, match=message):
        read_rows(content, source, template="{item} ({remark})")
