import pathlib
import textwrap
from dataclasses import dataclass

import pytest

from slipway import yamlio
from slipway.cli.importing import tools, writer
from slipway.cli.importing.result import Imported
from slipway.settings.core.stackfile import StackFile


@dataclass
class Result:
    imported: Imported
    file: pathlib.Path
    report: str

    def __getitem__(self, section):
        return yamlio.load(self.file.read_text())["config"].get(f"slipway:{section}")

    @property
    def errors(self):
        """Those of `slipway validate`. The import must have announced each."""
        errors = [str(each) for each in StackFile.load(self.file).read().errors]
        assert [each for each in errors if each not in self.report] == []
        return errors

    def why(self, name):
        return next((why for names, why in self.imported.left_out.items() if name in names.split(", ")), None)


@pytest.fixture
def imported(tmp_path, monkeypatch, capsys):
    """Imports a path, or the first of the files that a map gives by name."""
    monkeypatch.chdir(tmp_path)

    def run(source, *more, module=None):
        for name, text in source.items() if isinstance(source, dict) else ():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        first = next(iter(source)) if isinstance(source, dict) else source
        result = tools.read([pathlib.Path(each) for each in (first, *more)], tmp_path, module)
        writer.write(result, output := tmp_path / "Pulumi.new.yaml", force=True, skip_secrets=True)
        return Result(result, output, capsys.readouterr().out)

    return run
