from flows.pages import canvas
from tests.pages.conftest import visit


def test_without_a_build_the_page_says_how_to_make_one(member, monkeypatch, tmp_path):
    monkeypatch.setattr(canvas, "MANIFEST", tmp_path / "manifest.json")
    response = visit(member("olive", "operator")).get("/flows/")
    assert response.status_code == 503
    assert "npm run build" in response.words
