"""A file per paper. Shapes use the letters defined in `vlrepro.nn`.

A model's file is named after it, and binds its class to `MODEL`. Only the file in use is imported,
so adding or editing one model retrains no other.
"""

from vlrepro.config.models import ModelConfig


def module_of(config: ModelConfig) -> str:
    return f"vlrepro.models.{config.name.replace('-', '_')}"
