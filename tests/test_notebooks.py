from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
# What each shows, and how many figures.
EXPECTED = {
    "iat": (["Inquisit", "Sampling", "100%", "Converged."], 2),
    "posterior": (["Converged.", "ess_bulk"], 2),
    "uvsd_or_2htm": (["uvsd predicts best, by over"], 2),
    "shooter": (["Converged.", "start: target B - A"], 3),
    "study": (["Fingerprint", "supported"], 0),
}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_shows_its_findings_and_figures(path):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": FOLDER}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    texts, figures = EXPECTED[path.stem]
    assert [text for text in texts if text not in str(outputs)] == []
    assert sum("image/png" in output.get("data", {}) for output in outputs) == figures
