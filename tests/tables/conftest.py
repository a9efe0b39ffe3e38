import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a file, exactly as given."""

    def save(content, name="trials.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Save sheets of rows as an .xlsx file, after `edit` has had the last of them."""

    def save(edit=None, **sheets):
        import openpyxl

        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            page = book.create_sheet(title)
            for row in rows:
                page.append(row)
        if edit:
            edit(page)
        book.save(tmp_path / "trials.xlsx")
        return tmp_path / "trials.xlsx"

    return save
