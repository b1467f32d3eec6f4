"""Collects [tool.pullplug.app] in a pyproject.toml, as a scenario with a case for each fault."""

import os
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pullplug.api.lab import Lab
from pullplug.cases.app.fault_run import FaultRun
from pullplug.errors import Inconclusive, NeverConnected, PullplugError, Skipped
from pullplug.reports.application_lines import FAULT_PARAMETER
from pullplug.settings.application import FOLDER_VARIABLE
from pullplug.settings.project import read_project
from pullplug.workloads.application import NothingConfirmed

_FUNCTION = "test_application"


class AppFile(pytest.Module):
    @property
    def folder(self) -> Path:
        """Where the application runs."""
        return Path(os.environ.get(FOLDER_VARIABLE) or self.path.parent)

    def funcnamefilter(self, name: str) -> bool:
        return name == _FUNCTION

    def _getobj(self) -> Any:
        module = ModuleType(self.path.name)
        vars(module).update(__file__=str(self.path))
        try:
            project = read_project(self.path)
        except PullplugError as error:
            raise self.CollectError(str(error)) from None
        if not (settings := project and project.app):
            return module
        never_started: dict[str, str] = {}
        never_connected: list[str] = []

        @pytest.mark.dbms("mongo" if settings.is_for_mongodb else "sql")
        @pytest.mark.parametrize(FAULT_PARAMETER, settings.chosen_faults())
        def scenario(lab: Lab, app_fault: str) -> None:
            if never_connected:
                raise Skipped(f"The application never connected for {never_connected[0]}.")
            if earlier := never_started.get(lab.dbms.label):
                raise Inconclusive(
                    f"It was not tried, since the application confirmed nothing for {earlier}."
                )
            try:
                FaultRun(lab, settings, self.folder, app_fault).run()
            except NeverConnected:
                never_connected.append(app_fault)
                raise
            except NothingConfirmed:
                never_started[lab.dbms.label] = app_fault
                raise

        vars(module)[_FUNCTION] = scenario
        return module
