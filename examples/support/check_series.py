"""Runs the Kalman example, which checks its own answer, and then gives it the same data in other forms."""

import pathlib
import subprocess
import sys
import tempfile

program = pathlib.Path(sys.argv[1]).resolve()
nile = (pathlib.Path(__file__).parent.parent / "data" / "nile.csv").read_text()
expected = subprocess.run([program], stdout=subprocess.PIPE, text=True, check=True).stdout


def run(text, *columns, encoding="utf-8"):
    with tempfile.NamedTemporaryFile() as file:
        file.write(text.encode(encoding))
        file.flush()
        return subprocess.run([program, file.name, *columns], capture_output=True, text=True)


for text in [
    "\ufeff" + nile.replace("\n", "\r\n").upper(),
    "The Nile\n\n" + nile.replace(",", " ; ").replace("\n", ";\n;;\n"),
    "".join('"{1}","a ""note"", on\ntwo lines",{0}\n'.format(*line.split(",")) for line in nile.splitlines()),
    "# " + nile,
    '# year,volume\n# a note,"unclosed\n' + nile.replace("1872,", "# dam built, 1902\n#1871,5\n1872,"),
    "station," + nile.replace("\n1", "\n#N/A,1", 20).replace("\n1", "\n# moved\n#2,1"),
]:
    assert run(text).stdout == expected, text
assert run(nile.replace("year,volume", "t,flow"), "t", "flow").stdout == expected

for text, message in [
    ("", "is empty"),
    (nile.replace("volume", "flow"), "no header line with the columns year,volume"),
    (nile.replace("1872,1160", "1872,"), "line 3: volume is ''"),
    (nile.replace("1872,1160", "1872,nan"), "line 3: volume is 'nan'"),
    (nile.replace("1872,1160", "1872,1,160"), "line 3 has more cells"),
    (nile.replace(",", ";").replace("1872;1160", "1872;1.160"), "line 3: the point in '1.160' may mark thousands"),
    (nile.replace("1872,", "#N/A,"), "line 3: year is '#N/A'"),
    (nile.replace("1872,1160", '1872,"1160'), "line 3 opens a quote"),
    (nile.replace("1872,", "1871,"), "line 3: year must be greater"),
    ("year,volume\n1,2\n", "needs 4 rows"),
    ("year,volume\n1,2\n2,2\n3,2\n4,2\n", "never change"),
]:
    result = run(text)
    assert result.returncode == 1 and message in result.stderr, (message, result.stderr)
assert "UTF-8" in run(nile, encoding="utf-16").stderr
