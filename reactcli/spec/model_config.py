"""The `[models]` and `[providers]` tables of an agent file."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from reactcli.models.catalog import Wire
from reactcli.spec.validation import Boolean, Positive, Table, Text, must_be

_Price = Annotated[float, Field(ge=0), must_be("a number")]


class Price(Table):
    """Prices in USD per million tokens."""

    input: _Price
    output: _Price
    cache_read: _Price | None = Field(None, description="Defaults to the input price.")
    cache_write: _Price | None = Field(None, description="Defaults to the input price.")


class ModelConfig(Table):
    context: Annotated[Positive | Literal["full"], must_be('a number above 0, or "full"')] | None = Field(
        None, description='The context window in tokens, or "full" to use it past a higher price tier.'
    )
    price: Price | None = None
    images: Boolean | None = Field(None, description="Whether the model accepts images.")
    pdfs: Boolean | None = Field(None, description="Whether the model accepts PDFs, not just their text.")

    @property
    def context_tokens(self) -> int | None:
        return None if self.context is None or self.context == "full" else int(self.context)


class ProviderConfig(Table):
    """A provider for use in -m NAME:MODEL. For a built-in provider, set only the keys to override."""

    wire: Annotated[Wire, must_be(f"one of {', '.join(get_args(Wire))}", get_args(Wire))] | None = Field(
        None, description="The API format. Defaults to openai-chat for a new provider."
    )
    base_url: Text | None = Field(None, description="The base URL of the API.")
    key: Text | None = Field(None, description="The name of the environment variable with the API key.")
    headers: dict[str, Text] = Field({}, description="HTTP headers. ${NAME} expands to a variable.")
