"""Django model fields that take their ID when the row is saved.

A `default` would not do: Django calls it for forms, checks and migrations too.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from ._generator import Generator

if TYPE_CHECKING:
    Field = models.Field[Any, Any]
    BigIntegerField = models.BigIntegerField[int | str, int]
    CharField = models.CharField[str, str]
else:
    Field, BigIntegerField, CharField = models.Field, models.BigIntegerField, models.CharField

__all__ = ["IdField", "TextIdField"]

# IDs that differ only in case are different, and those that bear a time sort by their bytes.
COLLATIONS = {"postgresql": "C", "mysql": "utf8mb4_bin"}


@cache
def shared(name: str) -> Generator:
    return Generator(name)


class Generated(Field):
    non_db_attrs = (*models.Field.non_db_attrs, "generator")
    empty_strings_allowed = False

    def __init__(self, *args: Any, generator: str, **options: Any) -> None:
        self.generator = generator
        if options.get("primary_key"):
            # With any default, Django inserts a new row without first trying an UPDATE.
            options.setdefault("default", None)
        super().__init__(*args, **{"blank": True, "editable": False, **options})

    def deconstruct(self) -> Any:
        name, path, args, options = super().deconstruct()
        # Django would leave out a value that is its own default, but not ours.
        own = {"generator": self.generator, "blank": self.blank, "editable": self.editable}
        return name, path, args, options | own

    def get_pk_value_on_save(self, instance: models.Model) -> int | str:
        return self._next()

    def pre_save(self, model_instance: models.Model, add: bool) -> Any:
        if getattr(model_instance, self.attname) in (None, ""):
            setattr(model_instance, self.attname, self._next())
        return super().pre_save(model_instance, add)

    def _next(self) -> int | str:
        return shared(self.generator).next()


class IdField(Generated, BigIntegerField):
    """A `bigint` column, for a generator of decimal IDs."""

    def __init__(self, *args: Any, generator: str = "snowflake", **options: Any) -> None:
        super().__init__(*args, generator=generator, **options)

    def _next(self) -> int:
        if isinstance(id_ := super()._next(), str):
            raise ImproperlyConfigured(f"{self}: {self.generator} gives text; use TextIdField")
        return id_


class TextIdField(Generated, CharField):
    """A `varchar` column that compares bytes, for any generator."""

    def __init__(self, *args: Any, generator: str, max_length: int = 255, **options: Any) -> None:
        super().__init__(*args, generator=generator, max_length=max_length, **options)

    def db_parameters(self, connection: BaseDatabaseWrapper) -> Any:
        collation = self.db_collation or COLLATIONS.get(connection.vendor)
        return {**super().db_parameters(connection), "collation": collation}

    def _next(self) -> str:
        return str(super()._next())
