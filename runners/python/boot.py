"""Takes the package hmz out of the variables that the launcher set, and runs its main function."""

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType

PREFIX = "HMZ_CLIENT_FILE_"
ROOT = "/hmz-runner-python/"  # no such folder exists; tracebacks show it


class Client:
    """Finds and loads the client's modules, ahead of any other package named hmz."""

    def __init__(self) -> None:
        names = [name for name in os.environ if name.startswith(PREFIX)]
        self.sources = dict(os.environ.pop(name).split("\n", 1) for name in names)

    def file_of(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return next((file for file in (stem + "/__init__.py", stem + ".py") if file in self.sources), None)

    def find_spec(self, module: str, path: object = None, target: object = None) -> ModuleSpec | None:
        file = self.file_of(module)
        if file is None:
            return None
        folders = [ROOT + os.path.dirname(file)] if file.endswith("/__init__.py") else None
        return spec_from_file_location(module, ROOT + file, loader=self, submodule_search_locations=folders)  # type: ignore[arg-type]

    def get_source(self, module: str) -> str:
        return self.sources[self.file_of(module) or ""]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        code = compile(self.get_source(module.__name__), str(module.__file__), "exec", dont_inherit=True)
        exec(code, vars(module))


def boot() -> None:
    sys.meta_path.insert(0, Client())
    from hmz.flows._main import main

    sys.exit(main(sys.argv[1:]))


boot()
