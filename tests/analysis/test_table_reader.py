import pytest

from imgquant import ImgquantError
from imgquant.analysis.tables.reader import read_table

CLEAN_CSV = "name,hp,mpg\nford,130,18.5\nfiat,1090,-3.25\nsaab,95,24\n"


def parse_text(text, columns=None, decimal=None, header=None):
    return read_table(text.encode(), columns, decimal, header)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_CSV,
        CLEAN_CSV.replace(",", ";").replace(".", ","),
        CLEAN_CSV.replace(",", ";").replace(".", ",").replace("1090", "1.090"),
        CLEAN_CSV.replace(",", "\t"),
        CLEAN_CSV.replace(",", " , "),
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r"),
        "Cars of 1970\n\n" + CLEAN_CSV,
        "Cars,,\nExported 2020,,\n,,\n" + CLEAN_CSV,
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
        CLEAN_CSV.replace("\n", "\n\n") + ",,\n",
        CLEAN_CSV.replace("\n", ",\n"),
        CLEAN_CSV.replace("hp,mpg", " HP ,Mpg"),
        CLEAN_CSV.replace("1090", '"1,090"').replace("-", "\u2212"),
        CLEAN_CSV.replace("ford", '"ford, the\nfirst"'),
        CLEAN_CSV + "Total,1315,39.25\n",
        CLEAN_CSV + "Total (all cars),1315,39.25\nSource: invented,,\n",
        CLEAN_CSV + "Insgesamt,1315,39.3\n",
        CLEAN_CSV + "Total,1315,39.25\nAverage,438,13\n",
        CLEAN_CSV.replace("ford", "All makers,1315,39.25\nford"),
        CLEAN_CSV + "\nRounded, and, as ever, since 1970, invented\nPage one\n",
        CLEAN_CSV.replace(",", " "),
        CLEAN_CSV.replace(",", " ").replace(".", ","),
        CLEAN_CSV.replace(",", " ").replace("ford", '"ford t"'),
        "The cars that we sold\n" + CLEAN_CSV.replace(",", "   ").replace("ford", "  ford t").replace("\n", " \r\n"),
        "# " + CLEAN_CSV.replace(",", " ") + "Source: a survey of our own\n",
    ],
)
def test_read_table_export_variants_give_same_values(text):
    for columns in (None, "hp, MPG"):
        assert parse_text(text, columns).values.tolist() == [[130, 18.5], [1090, -3.25], [95, 24]]


def test_read_table_excluded_rows_and_columns_are_listed_in_notes():
    table = parse_text(CLEAN_CSV + "\naudi,N/A,1\nopel,3,\n")
    assert table.notes == ["excluded text columns: name", "excluded 2 rows with missing values: line 6, 7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN_CSV.replace("1090", "1O90"), "line 3: '1O90' in column hp"),
        (CLEAN_CSV.replace("1090", "inf"), "line 3: 'inf' in column hp"),
        (CLEAN_CSV + "audi,1,2,3\n", "line 5"),
        ("a;b\n1.234;1\n2.500;2\n", "--decimal"),
        ("x\n1,5\n2,5\n3,5\n", "line 1 names 1 columns"),
        ("country,2019,2020\na,1,2\nb,3,4\n", "--header"),
        ("2019,2020\n1,2\n3,4\n", "--header"),
        (",1.5,7\na,1,2\nb,3,4\n", "--header"),
        (CLEAN_CSV.replace("95", "9S"), "line 4: '9S' in column hp"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n", "line 3 has fewer than 3 cells"),
        ("x y\n100 200\n150 300\n", "one number or several"),
        ("net sales visits\n1 2\n3 4\n", "names that contain a space"),
        ("", "no numbers"),
        ("a,b\nx,y\n", "no numbers"),
    ],
)
def test_read_table_invalid_or_ambiguous_input_raises_with_cause(text, message):
    with pytest.raises(ImgquantError, match=message):
        parse_text(text)


def test_read_table_first_row_with_missing_value_is_data():
    for first_row in ("1.5,,3", ",2.5,3", "1,NA,3"):
        assert parse_text(f"{first_row}\n4,5,6\n7,8,9\n").values.tolist() == [[4, 5, 6], [7, 8, 9]]


def test_read_table_years_after_empty_corner_are_header():
    assert parse_text("Sales\n,2021,2022\na,1,2\nb,3,4\n").column_names == ["2021", "2022"]


def test_read_table_spaces_in_numbers_and_total_in_label_are_data():
    assert parse_text("sales\n1 234\n12 345\n").values.tolist() == [[1234], [12345]]
    assert parse_text("1, 2\n3, 4\n").values.tolist() == [[1, 2], [3, 4]]
    assert parse_text("1,5 2,25\n3,5 4,25\n").values.tolist() == [[1.5, 2.25], [3.5, 4.25]]
    assert len(parse_text(CLEAN_CSV + "Total Recall,113,7.5\n").values) == 4


def test_read_table_explicit_options_resolve_ambiguity():
    assert parse_text("a;b\n1.234;1\n2.500;2\n", decimal=",").values[:, 0].tolist() == [1234, 2500]
    assert parse_text("country,2019,2020\na,1,2\nb,3,4\n", header=True).column_names == ["2019", "2020"]
    assert parse_text("1,2\n3,4\n").values.tolist() == [[1, 2], [3, 4]]


def test_read_table_unknown_column_raises_with_names():
    with pytest.raises(ImgquantError, match="the columns are name, hp, mpg"):
        parse_text(CLEAN_CSV, "power")
