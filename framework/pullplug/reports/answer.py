"""What a run says about the user's own config, in plain words."""

from pullplug.results.model import Result


def answer(results: list[Result]) -> list[str]:
    """Sentences for a DBA; none if no result ran with a config of the user's."""
    return [
        f"{result.dbms.label}: {result.summary}"
        for result in results
        if result.config_changes and result.verdict.red
    ]
