"""Running Proof's own program in a project."""

import json
import subprocess
from pathlib import Path
from typing import Any

_CONFIG = """\
import * as flatbread from 'flatbread';

export default flatbread.defineConfig({
  source: flatbread.sourceFilesystem(),
  transformer: flatbread.transformerMarkdown(),
  content: flatbread.proofContent(),
});
"""


class Flatbread:
    def __init__(self, project: Path) -> None:
        script = Path(__file__).parent.parent / "scripts" / "flatbread"
        installed = Path(subprocess.run([script], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())
        (project / "node_modules").symlink_to(installed / "node_modules")
        (project / "package.json").write_text('{"private": true, "type": "module"}')
        (project / "flatbread.config.js").write_text(_CONFIG)
        self._project = project

    def run(self, *arguments: str) -> dict[str, Any]:
        command = [self._project / "node_modules/.bin/flatbread", "proof", *arguments]
        done = subprocess.run(command, cwd=self._project, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return json.loads(done.stdout)

    def read(self, *arguments: str) -> str:
        """The digest that a read leaves on disk."""
        return (self._project / self.run(*arguments)["artifact_path"]).read_text()

    def write(self, type: str, **fields: object) -> str:
        """The id of the first record that it touched."""
        artifacts = self.run("write", json.dumps({"type": type, **fields}))["artifacts"]
        return min(artifacts, key=lambda artifact: artifact["operation"] != "created")["id"]
