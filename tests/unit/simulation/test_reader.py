import gzip

import pytest

from workerpool.simulation import reader
from workerpool.simulation.columns import Layout
from workerpool.simulation.trace import SimulationError

CLEAN = "arrival_s,service_s\n0,1.5\n1200.25,90\n1200.25,3\n"


@pytest.fixture
def read(tmp_path):
    def read_content(content, **layout):
        path = tmp_path / "jobs.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader.read_trace(path, Layout(**layout))

    return read_content


def table(header, *rows):
    return "\n".join([header, *rows])


EXPORTS = {
    "gzipped": gzip.compress(CLEAN.encode(), mtime=0),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "no header": CLEAN.partition("\n")[2],
    "unsorted": "arrival_s,service_s\n1200.25,3\n0,1.5\n1200.25,90\n",
    "a title and empty rows": "Jobs, March\n\n" + CLEAN + ",\n\n",
    "semicolons": "sep=;\nArrival (s);Service (s)\n0;1,5\n1.200,25;90\n1200,25;3\n",
    "tabs and Latin-1": "user\tarrival\tduration\nJos\xe9\t0\t1.5\nx\t1200.25\t90\ny\t1200.25\t3\n".encode("latin-1"),
    "quoted text": 'args,arrival,duration\n"a,\nb;""c""",0,1.5s\n,"1,200.25",1m30s\n,1200.25,00:00:03\n',
    "Unix milliseconds": table(
        "enqueuedAt,durationMs", "1767600000000,1500", "1767601200250,90000", "1767601200250,3e3"
    ),
    "a jobs table": table(
        "id,created_at,enqueued_at,started_at,finished_at",
        "1,2026-01-01,2026-01-05 09:00:00+00,2026-01-05 09:00:02+00,2026-01-05 09:00:03.5+00",
        "2,2026-01-01,2026-01-05T10:20:00.25+01:00,2026-01-05T09:21:00Z,2026-01-05T09:22:30Z",
        "3,2026-01-01,2026-01-05 09:20:00.250 UTC,05.01.2026 09:30:00,2026/01/05 09:30:03",
    ),
}


def jobs(file):
    return list(zip(file.trace.arrivals, file.trace.services, strict=True))


@pytest.mark.parametrize("content", EXPORTS.values(), ids=EXPORTS)
def test_an_export_reads_as_the_clean_file(read, content):
    assert sorted(jobs(read(CLEAN))) == [(0, 1.5), (1200.25, 3), (1200.25, 90)]
    assert jobs(read(content)) == jobs(read(CLEAN))


def test_options_name_the_columns_their_units_and_the_form_of_dates(read):
    content = table("when,took", "1/5/2026 9:00,1500", "1/5/2026 9:20,20")
    file = read(content, arrival="When", duration="took", duration_unit="ms", time_format="%m/%d/%Y %H:%M")
    assert (jobs(file), file.trace.began_at, file.notes) == ([(0, 1.5), (1200, 0.02)], 1767603600, ())


def test_unfinished_jobs_are_left_out_and_a_guessed_unit_is_pointed_out(read):
    file = read("created_at,duration\n0,1\n5,NULL\n6,\n")
    assert jobs(file) == [(0, 1)]
    assert file.notes[0] == "left out 2 jobs with no duration, the first on line 3"
    assert "read as seconds" in file.notes[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("arrival_s,service_s\n", "no jobs under the header"),
        ("a,b\n1,2\n", "line 1: no column says when a job arrived.*'a', 'b'"),
        ("id,created_at\n1,2\n", "line 1: no column says how long"),
        ("created_at,run_at,duration\n", "'created_at' or 'run_at': choose one with --arrival-column"),
        (CLEAN + "\nsoon,1\n", "line 6: arrival_s 'soon' is not a time"),
        (CLEAN + "5,nan\n", "line 5: service_s 'nan' is not a duration"),
        (CLEAN + "5,-1\n", "line 5: service_s is negative"),
        (CLEAN + ",1\n", "line 5: arrival_s is empty"),
        (CLEAN + "5,1,5\n", "line 5: the header has 2 columns, and this row has 3"),
        (CLEAN + '5,"1,500"\n', "line 5: .*thousands or decimals"),
        (CLEAN + '5,"1\n6,2\n', "line 5: a quotation mark"),
        (CLEAN + "5,9000000\n", "line 5: .*--duration-unit ms"),
        (CLEAN + "1767600000,1\n", "line 2 and line 5 are over 400 days apart"),
        ("time,duration\n01/02/2026 10:00,1\n", "line 2: .*day or the month first"),
        ("time,duration\n46027.375,1\n46027.376,1\n", "line 2: time may count days"),
        ("time,start,end\n1,5,4\n", "line 2: end is before start"),
        (CLEAN.encode("utf-16"), "line 1: .*save it as CSV in UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged or cut short"),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_a_bad_file_gets_its_line_and_cause(read, content, message):
    with pytest.raises(SimulationError, match=f"jobs.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(("filler", "message"), [(b"\n", "larger than the limit"), (b"1", "longer than the limit")])
def test_a_gzip_bomb_is_refused_without_being_unpacked(read, monkeypatch, filler, message):
    monkeypatch.setattr(reader, "MOST_LINES", 10_000)
    with pytest.raises(SimulationError, match=message):
        read(gzip.compress(CLEAN.encode()) + gzip.compress(filler * 2**20) * 10_000)
