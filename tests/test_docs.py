"""The manual tells the truth: its links lead somewhere, its examples run, and its transcripts are real."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return [body for tag, body in FENCED.findall(page.read_text(encoding="utf-8")) if tag == language]


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


# Links


def links(text):
    """The file and the anchor of each link within the project. Either may be empty."""
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for file, anchor in links(prose(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((file, anchor))
    return broken


def test_links_lead_somewhere():
    broken = {name_of(page): broken_links(page) for page in [*PAGES, ROOT / "CHANGELOG.md"]}
    assert not {name: found for name, found in broken.items() if found}


def test_a_broken_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `k`, again\n```sh\n# comment\n```\n"
        "[a](#the-k-again) [b](page.md#the-k-again) [c](gone.md) [d](page.md#gone) [e](#comment)\n"
    )
    assert broken_links(page) == [("gone.md", ""), ("page.md", "gone"), ("", "comment")]


def test_the_readme_lists_every_page():
    assert set(PAGES) - {ROOT / file for file, _ in links(prose(README))} == {README}


# Python examples


def test_every_guide_has_an_example():
    table = prose(README).split("| Guides |")[1].split("\n\n")[0]
    guides = {ROOT / file for file, _ in links(table)}
    assert len(guides) >= 10
    assert guides - set(pages_with("python")) == {TUTORIAL}
    assert TUTORIAL in pages_with("console")


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("python"), ids=name_of)
def test_examples_run(page, tmp_path):
    """A page's examples make one program, in which the `assert`s state what the text claims."""
    program = "\n".join(blocks(page, "python"))
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"}, check=True
    )


# Transcripts

# Learning rounds differently on each kind of CPU. These patterns blank out what follows from it, and no more.
LEARNED = [
    # The votes of a blend, however many there are.
    (r"(?<=^Chosen\n)(  (\d+% of the vote: )?k = \d+, .* distance on .*\n)+", "  (the blend)\n"),
    # The scores of probabilities, and their bins, however many there are.
    (r"^(  (?:AUC|Average precision|Log loss) +)\d\.\d+", r"\1#"),
    (r"(^ +\d+ to \d+% .*\n)+", "  (the bins)\n"),
    (r"It is right for [\d.]+%", "It is right for #%"),
    # Percentages in a table keep their width, so that the alignment still counts.
    (r"  +[\d.]+%", lambda match: "#%".rjust(len(match[0]))),
    (r"Accuracy [\d.]+% \(give or take [\d.]+ points\)", "Accuracy #% (give or take # points)"),
    # A row of the confusion matrix.
    (r"^  \w+( +\d+)+$", lambda match: re.sub(r" +\d+", lambda cell: "#".rjust(len(cell[0])), match[0])),
    # The probability, or the prediction and its bounds, at the end of a row of CSV.
    (r"(,\d+\.\d+)+(?=,(true|false)$)", lambda match: ",#" * match[0].count(",")),
]


def without_learned_figures(output):
    for pattern, replacement in LEARNED:
        output = re.sub(pattern, replacement, output, flags=re.MULTILINE)
    return output


def run_in_shell(command, folder):
    """All that a terminal would show, apart from the notice on a machine's first run."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode in ((0, 141) if "| head" in command else (0,)), done.stdout
    return re.sub(r"^Compiling the search .*\n", "", done.stdout, flags=re.MULTILINE)


def make_the_demo_tables(folder):
    """With the code in scripts/demo itself, which needs the extra `example`."""
    script = (ROOT / "scripts" / "demo").read_text(encoding="utf-8")
    (program,) = re.findall(r"<<'PYTHON'\n(.*?)^PYTHON$", script, re.DOTALL | re.MULTILINE)
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", pages_with("console"), ids=name_of)
def test_transcripts_are_real(page, tmp_path):
    if page == TUTORIAL:
        make_the_demo_tables(tmp_path)
    for transcript in blocks(page, "console"):
        assert transcript.startswith("$ ")
        commands = re.findall(r"^\$ (.*)", transcript, re.MULTILINE)
        real = "".join(f"$ {command}\n{run_in_shell(command, tmp_path)}" for command in commands)
        if any("--plain" in command for command in commands):
            assert real == transcript
        else:
            assert without_learned_figures(real) == without_learned_figures(transcript)


@pytest.mark.parametrize(
    ("shown", "real", "is_allowed"),
    [
        ("  island      29%  category", "  island       8%  category", True),
        ("  island      29%  category", "  island      8%  category", False),
        ("  island      29%  category, 3 levels", "  island      29%  category, 4 levels", False),
        ("  Adelie     31      0", "  Adelie      9     22", True),
        ("Wrote 69 rows", "Wrote 68 rows", False),
        ("39.1,2007,Adelie,1.0,false", "39.1,2007,Adelie,0.97,false", True),
        ("39.1,2007,Adelie,1.0,false", "39.2,2007,Adelie,1.0,false", False),
        ("2007,38.5,32.5,45.5,false", "2007,38.5,32.5,false", False),
        (
            "Chosen\n  k = 3, a distance on b\n",
            "Chosen\n" + "  50% of the vote: k = 8, c distance on d\n" * 2,
            True,
        ),
        ("Chosen\n  k = 3, a distance on b\n", "Chosen\n", False),
    ],
)
def test_only_learned_figures_may_differ(shown, real, is_allowed):
    assert (without_learned_figures(shown) == without_learned_figures(real)) == is_allowed
