"""A sheet of a workbook as tab-separated records."""

from typing import Any

from dasksom.io.choosing import choose_variable
from dasksom.io.extras import require
from dasksom.io.formats.table.cells import is_number
from dasksom.io.location import display_name, open_file
from dasksom.io.request import Request

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SEPARATOR = "\t"


def sheet_records(path: str, request: Request) -> list[str]:
    """Return the rows of the sheet that the user named, or of the only one full of numbers."""
    calamine = require("python_calamine", extra="excel", purpose="Reading a workbook")
    with open_file(path, request.storage_options) as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for sheet in book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and (
                sheet.visible == calamine.SheetVisibleEnum.Visible or sheet.name == request.variable
            )
        }
    shapes = {name: (len(rows), len(rows[0]) if rows else 0) for name, rows in sheets.items()}
    tables = [name for name, rows in sheets.items() if _has_numbers(rows)]
    chosen = choose_variable(shapes, request.variable, display_name(path), candidates=tables)
    decimal = request.decimal or "."
    return [SEPARATOR.join(_text(cell, decimal) for cell in row) for row in sheets[chosen]]


def _has_numbers(rows: list[list[Any]]) -> bool:
    """Whether a row has several numbers, as those of a sheet of notes have not."""
    return any(sum(is_number(str(cell)) for cell in row) > 1 for row in rows)


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    text = str(cell)
    return '"{}"'.format(text.replace('"', '""')) if set(text) & set('"\t\r\n') else text
