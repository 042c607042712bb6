"""Holds `mcp` against the official Python client, and SARIF against its schema. Run by .ci/agents."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import jsonschema
from mcp import Client, StdioServerParameters

BINARY = os.environ["PTX_LSP_BIN"]
HERE = Path(__file__).parent
PTX = "before/tour.sm_70.ptx"


class Peers(unittest.IsolatedAsyncioTestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        subprocess.run([BINARY, "demo", self.folder], check=True, capture_output=True)
        shutil.copy(HERE / "naive.cu", self.folder)
        racy = (HERE / "tiled.cu").read_text().replace("__syncthreads();", "", 1)
        (self.folder / "racy one.cu").write_text(racy)
        launch = {"ph": "X", "cat": "kernel", "name": "made_up", "ts": 0, "dur": 50, "args": {}}
        (self.folder / "made-up.json").write_text(json.dumps({"traceEvents": [launch]}))

    async def test_each_tool_answers_as_its_schema_says(self) -> None:
        calls = [
            ("advise", {"file": "naive.cu"}, "naive.cu:9"),
            ("advise", {"file": PTX}, "before/tour.cu:20"),
            ("advise", {"file": "made-up.json"}, "made_up"),
            ("diff", {"before": "naive.cu", "after_text": (HERE / "tiled.cu").read_text()}, "faster"),
            ("diff", {"before": "naive.cu", "after": "racy one.cu"}, "[race]"),
            ("check", {"file": "racy one.cu"}, "[race]"),
            ("fix", {"file": "before/tour.cu", "kernel": "transpose"}, "+++ b/before/tour.cu"),
            ("kernels", {"file": "naive.cu"}, "registers"),
            ("annotate", {"file": "naive.cu"}, "naive.cu:9"),
        ]
        steps = []

        async def on_progress(_done: float, _total: float | None, message: str | None) -> None:
            steps.append(message)

        server = StdioServerParameters(command=BINARY, args=["mcp", "--build"], cwd=self.folder, env=dict(os.environ))
        async with Client(server) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            self.assertEqual(set(tools), {name for name, _, _ in calls})
            for name, arguments, said in calls:
                jsonschema.validate(arguments, tools[name].input_schema)
                result = await client.call_tool(name, arguments, progress_callback=on_progress)
                self.assertFalse(result.is_error, result.content)
                self.assertIn(said, result.content[0].text)
                self.assertLess(len(result.content[0].text), 4000)
                jsonschema.validate(result.structured_content, tools[name].output_schema)
            self.assertTrue((await client.call_tool("advise", {"file": "missing.cu"})).is_error)
        self.assertIn("compiling naive.cu", steps)

    def test_sarif_is_valid(self) -> None:
        schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text())
        for arguments, has_results in [
            (["advise", PTX], True),
            (["advise", "made-up.json"], True),
            (["advise", "missing.cu"], False),
            (["advise", str(HERE / "naive.cu"), "--build"], True),
            (["check", "racy one.cu", "missing.cu", "--build"], True),
            (["check", "naive.cu", "--build"], False),
        ]:
            with self.subTest(arguments):
                ran = subprocess.run([BINARY, *arguments, "--format", "sarif"], cwd=self.folder, capture_output=True)
                log = json.loads(ran.stdout)
                jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())
                self.assertEqual(bool(log["runs"][0]["results"]), has_results)
        log["runs"][0]["results"] = [{"message": {"text": "a"}, "level": "notice"}]
        self.assertRaises(jsonschema.ValidationError, jsonschema.validate, log, schema)


if __name__ == "__main__":
    unittest.main()
