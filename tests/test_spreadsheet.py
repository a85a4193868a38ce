"""CSV files as people save them give the clean file's result, or a message that says where."""

import csv
import io
import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fxshap as fx
from fxshap.domains import BOOLEAN, Finite, Floats, Interval
from fxshap.readers.spreadsheet import layout
from fxshap.readers.spreadsheet.rows import RowFile, open_sheet
from fxshap.readers.spreadsheet.truth_table import read_truth_table
from fxshap.space import Space

SPACE = Space(("net income", "owner", "size"), (Floats(), BOOLEAN, Finite(("S", "L"))))
POINTS = [(1234.5, 1, "S"), (-0.25, 0, "L")]


@pytest.fixture
def read(tmp_path):
    def points(text, space=SPACE, decimal=None, ignore=()):
        path = tmp_path / "rows.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return list(RowFile(open_sheet(path, space, decimal), space, ignore))

    return points


@pytest.mark.parametrize(
    "text",
    [
        "net income,owner,size\n1234.5,1,S\n-0.25,0,L\n",
        "net income;owner;size\n1234,5;1;S\n-0,25;0;L",
        "net income;owner;size\n1.234,50;1;S\n\u22120,25;0;L",
        "net income;owner;size\n1\u00a0234,5;1;S\n-,25;0;L",
        "net income\towner\tsize\n1234.5\t1\tS\n-2.5e-1\t0\tL\n",
        'net income,owner,size\n"1,234.5",1.0,S\n-1/4,0,L\n',
        "\ufeffnet income,owner,size\r\n1234.5,1,S\r\n-0.25,0,L\r\n",
        "net income,owner,size\r1234.5,1,S\r-0.25,0,L\r",
        "Customers, by size, 2024\n\nnet income,owner,size\n1234.5,1,S\n\n,,\n-0.25,0,L\n\n",
        "Customers;;\nnet income;owner;size\n1234,5;1;S\n-0,25;0;L\n",
        "sep=;\nnet income;owner;size\n1234,5;1;S\n-0,25;0;L\n",
        " Net_Income , OWNER,Size \n 1234.5 , TRUE , s\n-0.25,no, L \n",
        "size,owner,net income\nS,yes,1234.5\nL,False,-0.25\n",
        ',id,net income,owner,size,label\n0,a,1234.5,1,S,"two\nlines"\n1,b,-0.25,0,L,\n',
        "net income,owner,size,\n1234.5,1,S,\n-0.25,0,L,\n",
        "1234.5,1,S\n-0.25,0,L\n",
        "Customers\n1234.5,1,S\n-0.25,0,L\n",
        "2024\nnet income,owner,size\n1234.5,1,S\n-0.25,0,L\n",
    ],
)
def test_rows_in_every_spelling(read, text):
    assert read(text) == POINTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("net income,size\n1,S\n", "line 1: no column for 'owner'"),
        ("net income,owner,size\n1,1,S\n1,2,S\n", r"line 3 \(row 1\), column 'owner': 2 is not"),
        ("net income,owner,size\n1,,S\n", "line 2 .*'owner': a missing value"),
        ("net income,owner,size\n12 kg,1,S\n", "line 2 .*'net income': '12 kg' is not a number"),
        ("net income,owner,size\n1_0,1,S\n", "'1_0' is not a number"),
        ("net income,owner,size\n1e999,1,S\n", "not a finite number"),
        ("net income,owner,size\n1,5,1,S\n", "line 2 has 4 cells, but line 1 has 3"),
        ("net income,owner,size\n1,1\n", "line 2 has 2 cells"),
        ("net income,owner,size,Owner,owner\n1,1,S,1,0\n", "more than one column is named 'owner'"),
        ('net income,owner,size,note\n1,1,S,"open\n2,0,L,x\n', "line 2: .*quote left open"),
        ("net income;owner;size\n1.234;1;S\n", "line 2 .*'1.234' could be 1234 or a decimal"),
        ('net income,owner,size\n"1,234",1,S\n', "'1,234' could be 1234 or a decimal"),
        ("net income;owner;size\n1,234;1;S\n1.5;1;S\n2,5;1;S\n", "could be 1234"),
        ("1,0\n1,0,S\n0,0,L\n", "line 1 has fewer values than line 2"),
        ("1,,S\n1,0,S\n0,0,L\n", "line 1 has fewer values than line 2"),
        ("net income,owner,size\n", "no rows"),
        ("", "no rows"),
        ("net income,owner,size\n1,1,é\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_bad_rows_are_named(read, text, message):
    with pytest.raises(fx.InputError, match=f"rows.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("cells", "decimal", "first"),
    [
        (["1.234", "0,5"], None, 1234),
        (["1.234", "0.5"], None, 1.234),
        (["1,234", "12,5"], None, 1.234),
        (["1,234", "12.5"], None, 1234),
        (["1,234"], ",", 1.234),
        (["1,234"], ".", 1234),
    ],
)
def test_the_other_numbers_settle_the_decimal_mark(read, cells, decimal, first):
    text = "net income;owner;size\n" + "".join(f"{cell};1;S\n" for cell in cells)
    assert read(text, decimal=decimal)[0][0] == first


def test_values_follow_the_domain(read):
    domains = Floats(), Interval(Fraction(0), Fraction(1)), Finite(("NA", "007"), open=True)
    first, second = read("a,b,c\nNA,0.1,NA\n1.234,1/3,na-2\n", Space(("a", "b", "c"), domains))
    assert math.isnan(first[0]) and first[1:] == (Fraction(1, 10), "NA")
    assert second == (1.234, Fraction(1, 3), "na-2")


def test_features_without_names_match_by_position(read):
    space = Space(("x1", "x2", "x3"), (Floats(),) * 3, named=False)
    for text in ("p,q,r\n5,6,7\n", "0,1,2\n5,6,7\n", ",0,1,2\n0,5,6,7\n", "x3,x1,x2\n7,5,6\n"):
        assert read(text, space) == [(5, 6, 7)]
    assert read("p,y,q,r\n5,0,6,7\n", space, ignore=["Y"]) == [(5, 6, 7)]
    with pytest.raises(fx.InputError, match="--ignore"):
        read("p,y,q,r\n5,0,6,7\n", space)


def test_a_line_without_end_is_refused(read, monkeypatch):
    monkeypatch.setattr(layout, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(fx.LimitError, match="at most 100 characters"):
        read("1," * 100)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,y\n0,0,0\n0,1,0\n1,0,1\n1,1,0\n",
        "a;b;y\r\n1;1;0\r\n0;0;0\r\n\r\n0;1;0,0\r\n1;0;1,0\r\n",
        "a\tb\ty\nF\tF\tno\nF\tT\tno\nT\tF\tYES\nTRUE\ttrue\t0\n",
        "My table\n a , b , y \n0,0,0\n0,1,0\n1,0,1\n1,1,0\n0,0,0\n",
        "My table,,\n,,\na,b,y\n0,0,0\n0,1,0\n1,0,1\n1,1,0\n",
        ",a,b,y\n0,0,0,0\n1,0,1,0\n2,1,0,1\n3,1,1,0\n",
        "case,a,b,label,notes\nA,0,0,0,\nB,0,1,0,odd\nC,1,0,1,\nD,1,1,0,\n",
        "a,b,y,ID\n0,0,0,7\n0,1,0,8\n1,0,1,9\n1,1,0,10\n",
        "a,b,y,label\n0,0,0,p\n0,1,0,q\n1,0,1,r\n1,1,0,s\n",
        "a,b,output,Remarks,note\n0,0,0,ok,\n0,1,0,ok,\n1,0,1,ok,\n1,1,0,ok,\n",
        "Output,a,b\n0,0,0\n0,0,1\n1,1,0\n0,1,1\n",
    ],
)
def test_truth_tables_in_every_spelling(text):
    model = read_truth_table(text)
    assert model.to_json() == fx.table([[0, 0], [1, 0]], ["a", "b"]).to_json()


def test_a_column_of_distinct_outputs_is_no_identifier():
    model = read_truth_table("p,q,effect,notes\n0,0,1.5,ok\n0,1,2,ok\n1,0,3,ok\n1,1,4,ok\n")
    assert model.classes == (1.5, 2, 3, 4)


def test_a_feature_may_be_called_class_or_number():
    model = read_truth_table("class,number,survived\n1,1,1\n1,2,1\n2,1,1\n2,2,0\n")
    assert model.features == ["class", "number"]


def test_a_constant_that_is_not_boolean_is_a_feature():
    assert read_truth_table("year,a,out\n2024,0,0\n2024,1,1\n").features == ["year", "a"]


def test_a_table_without_a_header_has_numbered_features():
    assert read_truth_table("0,0,0\n0,1,1\n1,0,1\n1,1,1\n").features == ["x1", "x2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,y\n0,0,0\n0,1,0\n1,0,1\n", "incomplete: no row has a = 1, b = 1"),
        ("a,b,c,y\n0,0,0,0\n0,1,1,0\n1,0,1,1\n1,1,0,1\n", "incomplete"),
        ("x,y,z\n0,0,0\n0,0,1\n1,0,0\n1,1,1\n", "line 3 contradicts line 2.*column 'z'"),
        ("a,b,y\n0,0,0\n0,,0\n1,0,1\n1,1,1\n", "line 3, column 'b': the value is missing"),
        ("a,b,y\n0,0,0\n0,1,O\n1,0,1\n1,1,1\n", "line 3, column 'y': 'O' is not a number"),
        ("a;y\n0;1.234\n1;2\n", "line 2, column 'y': '1.234' could be"),
        ("a,y\n", "needs rows"),
        ("a,b,out\n0,0,0\n0,1,1\n", "incomplete: no row has a = 1"),
        ("a,b,out\nT,T,T\nT,F,F\n", "incomplete: no row has a = 0"),
        ("0,0\n0,0,0\n0,1,1\n1,0,1\n1,1,1\n", "line 1 has fewer values"),
    ],
)
def test_bad_truth_tables_are_named(text, message):
    with pytest.raises(fx.InputError, match=message):
        read_truth_table(text)


WORDS = st.text("bcd,;\t\"'=é ", min_size=1, max_size=5).map(lambda word: f"w{word}w")


@given(st.data(), st.lists(WORDS, min_size=2, max_size=4, unique=True), st.sampled_from(",;\t"))
def test_a_written_table_reads_back(data, names, delimiter):
    values = st.sampled_from([(0, 1), (-1, 0.5, 20), ("big, red", 'a "b"; c')])
    points = list(itertools.product(*(data.draw(values) for _ in names[1:])))
    rows = [[*point, data.draw(st.integers(-2, 2))] for point in data.draw(st.permutations(points))]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([names, *rows])
    model = read_truth_table(text.getvalue())
    assert model.features == names[:-1]
    assert model.predict([row[:-1] for row in rows]).tolist() == [row[-1] for row in rows]
