"""The job that fetches Stanza's pretrained models, so that compute nodes need no network."""

from pathlib import Path

import stanza

from vlrepro.config.parser import PretrainedParser
from vlrepro.errors import InputError
from vlrepro.parsing.parser import PROCESSORS, describe


def download_parser(out: Path, config: PretrainedParser) -> None:
    """Stanza checks each model against the md5 in its list, and skips those that it has."""
    addresses = config.model_dump(include={"resources_url", "model_url"}, exclude_none=True)
    print(f"downloading Stanza's {config.package} models for {config.language}")
    try:
        fetched = stanza.download(
            config.language, str(out), config.package, PROCESSORS, **addresses
        )
        # Stanza only warns of a package that it does not have.
        if lacking := set(PROCESSORS.split(",")) - {processor for processor, _ in fetched}:
            raise ValueError(f"the package {config.package} has no {', '.join(sorted(lacking))}")
    except Exception as error:  # from requests, the hub's client or Stanza itself
        raise InputError(
            f"cannot download Stanza's models: {str(error).strip()[:300]}\n"
            "Check `parser` in params.yaml, or set its `kind` to trained, with a treebank."
        ) from None
    name = (
        f"Stanza {stanza.__resources_version__}, pretrained ({config.language}, {config.package})"
    )
    describe(out, name, config.language, config.package)
