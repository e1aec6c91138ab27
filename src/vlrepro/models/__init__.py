"""A file per paper. Shapes use the letters defined in `vlrepro.nn`.

A model's file is named after it, and binds its class to `MODEL`. Only the file in use is imported,
so adding or editing one model retrains no other.
"""

from vlrepro.config.models import ModelConfig
from vlrepro.config.own import OwnModel


def module_of(config: ModelConfig) -> str:
    """Its name in the package, or else the path of the user's file."""
    if isinstance(config, OwnModel):
        return config.file
    return f"vlrepro.models.{config.name.replace('-', '_')}"
