"""POST /v1/embeddings"""

import asyncio
import base64
from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.responses import JSONResponse, Response

from engine_plugin.core.results import Values
from engine_plugin.serve.errors import bad_field
from engine_plugin.serve.request import ApiRequest, read


class EmbeddingBody(Struct):
    input: str | Annotated[list[str], Meta(min_length=1, max_length=2048, description="a list of 1 to 2048 texts")]
    model: str = ""
    dimensions: int | None = None
    encoding_format: Literal["float", "base64"] = "float"


async def embed(request: ApiRequest) -> Response:
    body = read(await request.fields(), EmbeddingBody)
    instance = request.models.find("embed", body.model)
    outputs = await request.evaluate(instance, texts=[body.input] if isinstance(body.input, str) else body.input)
    if body.dimensions not in (None, width := outputs["vectors"].shape[1]):
        raise bad_field("dimensions", f"can only be {width} for {instance.model}. Leave it out.")
    return await asyncio.to_thread(_reply, instance.model, outputs, body.encoding_format == "base64")


def _reply(model: str, outputs: Values, packed: bool) -> Response:
    rows = [base64.b64encode(row.astype("<f4")).decode() if packed else row.tolist() for row in outputs["vectors"]]
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), outputs["tokens"]) if "tokens" in outputs else None
    return JSONResponse({"object": "list", "data": data, "model": model, "usage": usage})
