"""A server that gives `{"result": "<JSON text>"}`: the Excel server from PyPI."""

import pytest

from tests.support import reference_servers

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

CELL = "filepath=args.filepath, sheet_name=args.sheet_name, start_cell=args.start_cell"
TOOLS = {
    "create_workbook": {"effect": "write", "approval": []},
    "read_data_from_excel": {"effect": "read"},
    "write_data_to_excel": {
        "effect": "write",
        "error_when": 'text.startswith("Error")',
        "after": f"json(excel.read_data_from_excel({CELL}, end_cell=args.start_cell).result)",
        "ensure": "after.cells[0].value == args.data[0][0]",
        "settle": 0.1,
        "approval": [],
    },
}


async def test_a_cell_is_read_back_out_of_json_text(world, tmp_path):
    command = [str(reference_servers.from_pypi("excel-mcp-server==0.1.8") / "excel-mcp-server")]
    env = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    world.configuration["agents"] = {
        "excel": {"command": [*command, "stdio"], "env": env, "tools": TOOLS}
    }
    world.configuration["roles"]["customer"].append("excel:*")
    book = f"filepath={str(tmp_path / 'book.xlsx')!r}"
    async with world.serving() as ann:
        await ann.run(f"excel.create_workbook({book})")
        for value in ('café "x"', "back\\slash\nline", 0.1):
            plan = f'excel.write_data_to_excel({book}, sheet_name="Sheet1", data=[[{value!r}]])'
            assert (await ann.run(plan))["outcome"] == "VERIFIED_SUCCESS", value
