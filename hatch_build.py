"""Compile protos/ into services/v1/ whenever the package is built or installed."""

import shutil
import tempfile
from pathlib import Path

from grpc_tools import protoc
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def compile_protos(root: Path) -> None:
    protos = root / "protos"
    with tempfile.TemporaryDirectory() as output:
        options = [f"-I{protos}", f"--python_out={output}", f"--pyi_out={output}"]
        if protoc.main(["protoc", *options, *map(str, protos.rglob("*.proto"))]):
            raise RuntimeError("protoc failed")
        shutil.copytree(Path(output, "timbrel/v1"), root / "services/v1", dirs_exist_ok=True)
    (root / "services/v1/__init__.py").touch()


class ProtoHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        compile_protos(Path(self.root))


if __name__ == "__main__":
    compile_protos(Path(__file__).parent)
