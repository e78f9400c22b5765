import pickle
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from latentradio import Positioner, read_survey
from latentradio.positioning import table
from latentradio.positioning.plane import LocalPlane

nan = np.nan
MACS = ["aa:bb:cc:00:00:01", "aa:bb:cc:00:00:02", "aa:bb:cc:00:00:0f"]
RSSI = [[-48, nan, -80.5], [-71, -60, nan], [nan, -55, -66]]
POSITION = [[0.5, -21.25], [4, -30], [8.5, -42]]
WIDE = f"""time,user,x,y,floor,{",".join(MACS)}
10:00,Zoë,0.5,-21.25,0,-48,,-80.5
10:01,Ann,4,-30,1,-71,-60,
10:02,Ann,8.5,-42,1,,-55,-66
"""
LONG = f"""time,user,x,y,floor,bssid,rssi
10:00,Zoë,0.5,-21.25,0,{MACS[0]},-48
10:00,Zoë,0.5,-21.25,0,{MACS[2]},-80.5
10:01,Ann,4,-30,1,{MACS[0]},-71
10:01,Ann,4,-30,1,{MACS[1]},-60
10:02,Ann,8.5,-42,1,{MACS[1]},-55
10:02,Ann,8.5,-42,1,{MACS[2]},-66
"""


@pytest.fixture
def read(tmp_path):
    def read(text, **arguments):
        path = tmp_path / "survey.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_survey(path, **arguments)

    return read


def assert_sample(survey):
    assert sorted(survey.rssi.columns) == MACS
    assert_array_equal(survey.rssi[MACS], RSSI)
    assert_array_equal(survey.position, POSITION)
    assert survey.floor.tolist() == [0, 1, 1]


def each_line(change):
    return lambda text: "\n".join(map(change, text.splitlines()))


SAVED_AS = {
    "clean": lambda text: text,
    "German Excel": lambda text: "\ufeff" + text.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": lambda text: text.replace(",", "\t").replace(".", ","),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "capitals": str.upper,
    "spaces": lambda text: text.replace(",", " , "),
    "units in the header": lambda text: text.replace("x,y", "Pos X (m),Pos_Y [m]"),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "reversed": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "trailing separator": each_line(lambda line: line + ","),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n  \n"),
    "title": lambda text: "Survey; east wing, 2024\nPower,-20\norigin,-3.5,4,,,,\n\n" + text,
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "minus sign": lambda text: text.replace("-", "−"),
    "MAC with hyphens": lambda text: text.replace("aa:bb:cc:00:00:", "AA-BB-CC-00-00-", 2),
    "bare MAC": lambda text: text.replace("aa:bb:cc:00:00:", "aabbcc0000", 2),
    "Cisco MAC": lambda text: text.replace("aa:bb:cc:00:00:", "aabb.cc00.00", 2),
    "short MAC": lambda text: text.replace("aa:bb:cc:00:00:0", "aa:bb:cc:0:0:", 2),
    "a name typed twice": lambda text: text.replace("Ann", "ann.", 1),
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("text", [WIDE, LONG], ids=["wide", "long"])
def test_a_file_as_people_save_it(read, text, form):
    assert_sample(read(SAVED_AS[form](text)))


@pytest.mark.parametrize("text", [WIDE, LONG], ids=["wide", "long"])
def test_xlsx(tmp_path, text):
    path, book = tmp_path / "survey.XLSX", openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("data")
    sheet.append(["A title"])
    for line in text.splitlines():
        cells = line.split(",")
        sheet.append([None, *(float(c) if re.fullmatch(r"[-\d.]+", c) else c for c in cells)])
    book.save(path)
    assert_sample(read_survey(path))
    book.copy_worksheet(sheet)["H3"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(ValueError, match="sheet="):
        read_survey(path)
    with pytest.raises(ValueError, match=r"Row 3, column .*#DIV/0!"):
        read_survey(path, sheet="data Copy")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    seed=st.integers(0, 1000),
    marker=st.sampled_from([nan, 100, 0, -100, -105, -110, -200]),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,"]),
    name=st.sampled_from(["WAP{:03d}", "{}", "00:11:22:33:44:{:02x}", "NET-{}-G"]),
    long=st.booleans(),
)
def test_round_trip(tmp_path_factory, seed, marker, marks, name, long):
    rng = np.random.default_rng(seed)
    levels = np.where(rng.random((20, 6)) < 0.5, rng.integers(-95, -30, (20, 6)), nan)
    rssi, position = pd.DataFrame(levels).rename(columns=name.format), rng.normal(-50, 30, (20, 2))
    about = pd.DataFrame(position, columns=["X", "Y"]).assign(sample=range(20), phone=-60)
    frame = about.join(rssi.fillna(marker))
    if long:
        frame = frame.melt(list(about), var_name="AP", value_name="RSS")
    path = tmp_path_factory.mktemp("survey") / "survey.csv"
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    survey = read_survey(path)
    pd.testing.assert_frame_equal(survey.rssi, rssi)
    assert_array_equal(survey.position, position)


def test_the_source_accounts_for_every_row_and_column(read):
    survey = read("Title\n" + WIDE.replace("10:02", "\n10:02"))
    assert (survey.source.rows.tolist(), survey.source.skipped) == ([3, 4, 6], [1, 5])
    assert survey.source.roles.tolist() == ["other", "other", "x", "y", "floor", *["level"] * 3]
    assert survey.metadata["user"].tolist() == ["Zoë", "Ann", "Ann"]


@pytest.mark.parametrize("names", ["1,2", "hall,Room 5 phone"])
@pytest.mark.parametrize(
    "other", ["Z", "mag_x", "MagneticFieldZ", "yaw (deg)", "User ID", "room", "noise", "mean RSSI"]
)
def test_other_columns_are_not_access_points(read, names, other):
    survey = read(f"{other},count,{names}\n-41,3,-50,-60\n-45,4,-52,-70\n")
    assert_array_equal(survey.rssi, [[-50, -60], [-52, -70]])
    assert list(survey.metadata) == [other, "count"]


def test_an_unknown_sensor(read):
    assert list(read("f_x,f_y,f_z,hall,lab\n-41,-20,-33,-50,-60\n").rssi) == ["HALL", "LAB"]
    assert list(read("flux,AP1,guest\n-41.27,-50,-60\n-45.13,-52,-70\n").rssi) == ["AP1", "GUEST"]
    averaged = "flux,AP1,AP2\n-41.27,-50.5,-60.1\n-45.13,-52.3,-70.9\n"
    with pytest.raises(ValueError, match=r"'flux'.*ignore="):
        read(averaged)
    assert list(read(averaged, ignore=["Flux"]).rssi) == ["AP1", "AP2"]
    assert list(read(averaged, access_points=["ap2"]).rssi) == ["AP2"]


@pytest.mark.parametrize("absent", ["", "100", "0", "NaN", "-110"])
def test_a_real_reading_of_minus_100_stays(read, absent):
    survey = read("AP1,AP2,AP3\n" + "-100,_,-60\n_,-50,_\n".replace("_", absent))
    assert_array_equal(survey.rssi, [[-100, nan, -60], [nan, -50, nan]])


def test_not_heard_in_doubtful_cases(read):
    assert read(LONG.replace("-48", "-100")).rssi.iloc[0, 0] == -100
    assert_array_equal(read("AP1,AP2\n0,100\n100,-50\n").rssi, [[0, nan], [nan, -50]])
    mixed = "AP1,AP2,AP3\n" + "-100,,-60\n" * 30
    with pytest.raises(ValueError, match=r"-100 fills 33%.*not_heard="):
        read(mixed)
    assert_array_equal(read(mixed, not_heard=-100).rssi.iloc[0], [nan, nan, -60])
    assert_array_equal(read(mixed, not_heard=[]).rssi.iloc[0], [-100, nan, -60])


def test_no_header_and_positions_in_a_second_file(read, tmp_path):
    levels, places = "100,100,100\n-50,100,-60\n-55,100,-70\n", tmp_path / "places.csv"
    places.write_text("1,2,0,0\n3.5,4,0,0\n5,6,0,0\n")
    survey = read(levels, position=places)
    assert_array_equal(survey.rssi, [[nan] * 3, [-50, nan, -60], [-55, nan, -70]])
    assert_array_equal(survey.position, [[1, 2], [3.5, 4], [5, 6]])
    with pytest.raises(ValueError, match="all 4 scans"):
        read(levels + "-50,100,-60\n", position=places)
    inline = read("1.5,2,-50,100,-60\n", position=["column 1", "column 2"])
    assert list(inline.rssi) == list(survey.rssi)


def test_scans_of_a_long_file(read):
    restarting = "scan,x,y,mac,level,mhz\n1,0,0,a,-50,2412\n1,0,0,b,-60,5180\n1,5,0,a,-70,2412\n"
    survey = read(restarting + "2,5,0,,,\n")
    assert_array_equal(survey.rssi, [[-50, -60], [-70, nan], [nan, nan]])
    assert survey.floor is None
    assert list(survey.metadata) == ["scan"]
    unusual = "burst,tx,value\n7,a,-50\n7,b,-60\n3,a,-70\n"
    survey = read(unusual, readings=["tx", "value"], scan="burst")
    assert_array_equal(survey.rssi, [[-50, -60], [-70, nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WIDE.replace("-60", "-6o"), f"Row 3, column '{MACS[1]}': '-6o' is not a number"),
        (WIDE.replace("-60", "60"), "Row 3, column .* '60' is not a level"),
        (WIDE.replace("-60", "-600"), "Row 3, column .* '-600' is not a level"),
        (WIDE.replace("8.5", ""), "Row 4, column 'x': the empty cell"),
        (WIDE.replace("-42,1", "-42,"), "Row 4, column 'floor'"),
        (WIDE[:-5], "Row 4 .* ends at column 7"),
        (WIDE.replace("8.5", "8,5"), "Row 4 .* decimal comma"),
        (WIDE.replace("Zoë", '"Zoë'), "Row 2 .* quotes"),
        (WIDE.replace("\n", "\ns,,m,m,,dBm,dBm,dBm\n", 1), "Row 2.*units"),
        (WIDE + "Average,,4,-31,1,-60,-57,-73\n", "Row 5 holds totals"),
        (WIDE.replace(MACS[1], "AABBCC000001"), "same access point"),
        (WIDE.replace("user", "lat"), "position="),
        (WIDE.replace("user", "storey"), "floor="),
        (WIDE.encode("cp1252"), "encoding="),
        (WIDE.split("\n")[0], "no rows"),
        ("", "no rows"),
        ("x,y,hall,lab\n0,0,-6o,-50\n1,1,,-55\n", "Row 2, column 'hall'"),
        ('x,y,AP1,AP2\n"1,250",0,-50,-60\n', "Row 2, column 'x'.*thousands"),
        ("x;y;AP1;AP2\n1.250;0,5;-50;-60\n", "Row 2, column 'x'.*thousands"),
        ("x,y,AP1,AP2\n1,2,80,35\n3,4,0,100\n", "percentages"),
        ("x,y,AP1,AP2\n1,2,80%,35%\n", "percentages"),
        ("x,y,hall,lab\n1,2,80,35\n", "percentages"),
        ("scan,bssid,signal\n1,a,80\n1,b,35\n", "percentages"),
        ("burst,tx,value\n7,a,-50\n7,b,-60\n", "readings="),
        ("scan,bssid,rssi\n1,a,-50\n1,a,-60\n", "Row 3.*twice in one scan"),
        ("scan,bssid,rssi\n1,a,-50\n1,,-60\n", "Row 3.*must name an access point"),
        ("scan,x,y,bssid,rssi\n1,0,0,a,-50\n1,9,0,b,-60\n", "Row 3, column 'x'.*differs"),
        ("time,bssid,rssi\n1.01,a,-50\n1.02,b,-60\n", "one reading.*scan="),
        ("x,y,AP1,AP2\n2.3501,48.8501,-50,-60\n2.3502,48.8503,-55,-61\n", "degrees=True"),
        ("lon,lat,AP1\n2.3501,48.85,-50\n2.3502,48.85,-55\n0,0,-60\n", "Row 4.*GPS fix"),
        ("lon,lat,AP1\n35.6801,139.76,-50\n35.6802,139.76,-55\n", "Row 2.*swapped columns"),
    ],
)
def test_a_message_names_the_cause(read, text, message):
    with pytest.raises(ValueError, match=f"^survey.csv: .*{message}"):
        read(text)


def test_arguments(read):
    assert_sample(read(WIDE.encode("utf-16"), encoding="utf-16"))
    renamed = WIDE.replace("x,y,floor", "u,v,Etage")
    assert_sample(read(renamed, position=["U", "v"], floor="etage"))
    with pytest.raises(ValueError, match=r"building must name.*'Haus'.*'user'"):
        read(WIDE, building="Haus")
    with pytest.raises(ValueError, match="position must be two column names or a file"):
        read(WIDE, position="x")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS"])
def test_size_limits(read, monkeypatch, limit):
    monkeypatch.setattr(table, limit, 20)
    with pytest.raises(ValueError, match="limit of 20 "):
        read(WIDE)


def test_a_long_file_is_refused_before_it_is_spread_out(read):
    rows = "".join(f"{i},ap{i},-50\n" for i in range(13_000))
    with pytest.raises(ValueError, match="limit of 150,000,000 cells"):
        read("scan,ap,rssi\n" + rows)


def test_degrees_become_metres_that_two_files_share(read):
    text = "Latitude,Longitude,AP1\n45.2000,7.1000,-50\n45.2001,7.1000,-60\n45.2000,7.1001,-70\n"
    survey = read(text)
    # The usual series for the length of a degree of latitude and of longitude on WGS 84.
    lat = np.deg2rad(45.2)
    north = 111132.92 - 559.82 * np.cos(2 * lat) + 1.175 * np.cos(4 * lat)
    east = 111412.84 * np.cos(lat) - 93.5 * np.cos(3 * lat)
    steps = np.linalg.norm(survey.position[1:] - survey.position[0], axis=1)
    assert_allclose(steps, [north * 1e-4, east * 1e-4], rtol=1e-4)
    assert_allclose(survey[1:].plane.to_degrees(survey.position[1]), [7.1, 45.2001], rtol=1e-12)
    assert_allclose(read("lon,lat,AP1\n7.1001,45.2,-70\n").position[0], survey.position[2])
    assert_allclose(read(text, position=["latitude", "longitude"]).position, survey.position)
    assert read(text, degrees=LocalPlane(8, 45)).plane == LocalPlane(8, 45)
    assert read(text, degrees=False).position[0].tolist() == [7.1, 45.2]


@pytest.mark.parametrize("rows", ["-7541.26,4864920.77,-50\n-7536.62,4864934.22", "3,4,-50\n9,4"])
def test_a_column_called_latitude_may_hold_map_units(read, rows):
    survey = read(f"LONGITUDE,LATITUDE,WAP001\n{rows},100\n")
    assert survey.plane is None
    assert survey.position[0, 0] == float(rows.split(",")[0])


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.floats(-180, 180), st.floats(-90, 90))
def test_the_plane_round_trip_anywhere_on_earth(longitude, latitude):
    plane = LocalPlane.near(np.array([[longitude, latitude]]))
    metres = plane.to_metres([longitude, latitude]) + np.array([[0, 0], [300, -400]])
    assert_allclose(plane.to_metres(plane.to_degrees(metres)), metres, atol=1e-5)


def test_a_saved_positioner_answers_in_degrees_with_a_radius_in_metres(read):
    steps = np.arange(12).repeat(3)  # places 11 m apart, going north
    levels = {f"AP{i}": -40 - 5 * np.abs(steps - 3 * i) for i in range(5)}
    frame = pd.DataFrame({"lat": -33.9 + 1e-4 * steps, "lon": 151.2, **levels})
    survey = read(frame.to_csv(index=False))
    saved = pickle.dumps(Positioner(epochs=2, random_state=0).fit(survey))
    found = pickle.loads(saved).predict(survey.rssi.reindex([18, -1]))
    assert_allclose(found.loc[18, ["longitude", "latitude"]], [151.2, -33.8994], rtol=0, atol=1e-4)
    assert 2 < found.loc[18, "radius"] < 140
    assert found.loc[-1].isna().all()


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("timestamp", "2020-03-02 00:00:00"),
        ("timestamp", "202003021000"),
        ("recorded at", "2020-03-02 10:00:00"),
        ("when", "02.03.2020 10:00"),
        ("Zeit", "03/02/2020 10:00:00.25"),
        ("logged", "2020-03-02_10-00-00"),
    ],
)
def test_a_timestamp_is_not_taken_for_a_mac_address(tmp_path, name, time):
    path = tmp_path / "long.csv"
    rows = [f"{time},1,2,20-20-03-02-10-0{i},-5{i}" for i in range(2)]
    path.write_text("\n".join([f"{name},x,y,heard from,rssi", *rows]))
    assert read_survey(path).rssi.to_numpy().tolist() == [[-50, -51]]
    path.write_text(f"{name},x,y,rssi\n{time},1,2,-50\n{time},3,4,-51")
    with pytest.raises(ValueError, match="name the columns of access points"):
        read_survey(path)
