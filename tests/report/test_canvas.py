import io
import re
import subprocess
import sys
import zlib

import matplotlib
import pytest
from fontTools.ttLib import TTFont
from matplotlib.backends.backend_agg import RendererAgg

from anysampler import InputError, Plot
from anysampler.report.canvas import render, save

LABELS = ["$x_$", "$a$", "<script>", "=1+1"]


def labelled(figure):
    left, right = figure.subplots(1, 2)
    left.bar(LABELS, range(4))
    left.set_title("$x_$")
    right.loglog([1e-7, 1], [2, 9])


PLOT = Plot("", labelled)


def test_labels_are_drawn_as_typed_when_the_user_saves_later(monkeypatch):
    drawn, original = {}, RendererAgg.draw_text

    def spy(self, gc, x, y, text, prop, angle, ismath=False, mtext=None):
        drawn[text] = ismath
        original(self, gc, x, y, text, prop, angle, ismath, mtext)

    monkeypatch.setattr(RendererAgg, "draw_text", spy)
    figure = render(PLOT)
    figure.get_tightbbox()
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")
    assert drawn.keys() >= {*LABELS, "10⁻⁶", "0.01"}
    assert not any(drawn.values())
    assert not any("mathdefault" in text for text in drawn)


def test_the_users_settings_neither_change_nor_matter(tmp_path):
    save(PLOT, tmp_path / "plain")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.copy())
        save(PLOT, tmp_path / "theirs")
        assert dict(matplotlib.rcParams.copy()) == before
    for extension in ("png", "pdf"):
        assert (tmp_path / f"plain.{extension}").read_bytes() == (
            tmp_path / f"theirs.{extension}"
        ).read_bytes()


def test_saves_a_png_and_a_pdf_with_truetype_fonts(tmp_path):
    save(PLOT, tmp_path / "new" / "v1.2")
    assert {it.name for it in (tmp_path / "new").iterdir()} == {"v1.2.png", "v1.2.pdf"}
    assert (tmp_path / "new/v1.2.png").read_bytes().startswith(b"\x89PNG")
    pdf = (tmp_path / "new/v1.2.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


def test_a_pdfs_font_has_its_letters_and_no_layout_tables(tmp_path):
    save(Plot("", lambda it: it.subplots().set_title("fit")), tmp_path / "one")
    streams = re.findall(rb"/Length1 .*?stream\n(.*?)\nendstream", (tmp_path / "one.pdf").read_bytes(), re.S)
    fonts = [TTFont(io.BytesIO(zlib.decompress(it))) for it in streams]
    assert "t" in {name for font in fonts for name in font.getGlyphOrder()}
    assert not any("GPOS" in font or "GSUB" in font for font in fonts)


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"cannot write .*file"):
        save(PLOT, tmp_path / "file" / "figure")


def test_a_figure_displays_in_a_notebook_without_pyplot_and_shows_with_it():
    script = """
import sys, warnings
import matplotlib
from anysampler import Plot
from anysampler.report.canvas import render
figure = render(Plot("", lambda it: it.subplots().set_title("$x_$")))
assert figure._repr_png_().startswith(b"\\x89PNG")
assert "matplotlib.pyplot" not in sys.modules
matplotlib.use("agg")
figure.show()
assert sys.modules["matplotlib.pyplot"].gcf() is figure
figure.canvas.draw()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
